package api

import (
	"cmp"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/x402"
)

const paymentMethodHeader = "Payment-Method"

// paymentMethod returns nil for a call that the wallet pays for. A payment header alone means x402.
func (d door) paymentMethod(header http.Header) (*invocation.X402, error) {
	proof, err := proofIn(header)
	if err != nil {
		return nil, err
	}
	switch method := strings.ToLower(header.Get(paymentMethodHeader)); {
	case method == "x402" || method == "" && proof != "":
		return &invocation.X402{Proof: proof, Resource: d.PublicURL + prefix + "/invocations"}, nil
	case method == "wallet" && proof != "":
		return nil, refusal.Invalid(paymentMethodHeader, "is wallet, and the request also carries an x402 payment: send one or the other")
	case method == "wallet" || method == "":
		return nil, nil
	}
	return nil, refusal.Invalid(paymentMethodHeader, "must be wallet or x402, or be left out")
}

func proofIn(header http.Header) (string, error) {
	first, err := single(header, x402.PaymentHeaderV1)
	if err != nil {
		return "", err
	}
	second, err := single(header, x402.PaymentHeaderV2)
	if err == nil && first != "" && second != "" && first != second {
		err = refusal.Invalid(x402.PaymentHeaderV2, "and %s carry different payments: send one", x402.PaymentHeaderV1)
	}
	return cmp.Or(first, second), err
}

// paymentWait waits by default, because a stock client gets one reply to its payment and cannot ask again.
func paymentWait(header http.Header) time.Duration {
	return time.Duration(cmp.Or(preferredWait(header.Values("Prefer")), waitSecMax)) * time.Second
}

func (d door) addChallenge(header http.Header, body map[string]any, demand *payment.Demand) {
	maps.Copy(body, demand.Terms.BodyV1(demand.Refusal.Message))
	if d.X402V2 {
		header.Set(x402.ChallengeHeaderV2, demand.Terms.HeaderV2(demand.Refusal.Message))
	}
}

// addReceipt takes a payment whose money has been booked, or nil.
func (d door) addReceipt(header http.Header, paid *payment.Payment) {
	if paid == nil {
		return
	}
	network := paid.Terms.Network
	if !network.V2Only {
		header.Set(x402.ReceiptHeaderV1, x402.ReceiptHeader(x402.V1, network, paid.Payer, *paid.TxHash))
	}
	if d.X402V2 {
		header.Set(x402.ReceiptHeaderV2, x402.ReceiptHeader(x402.V2, network, paid.Payer, *paid.TxHash))
	}
}

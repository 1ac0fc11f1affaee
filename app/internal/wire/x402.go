package wire

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/x402"
)

// ProofIn returns the value of either payment header.
func ProofIn(header http.Header) (string, error) {
	first, err := Single(header, x402.PaymentHeaderV1)
	if err != nil {
		return "", err
	}
	second, err := Single(header, x402.PaymentHeaderV2)
	if err == nil && first != "" && second != "" && first != second {
		err = refusal.Invalid(x402.PaymentHeaderV2, "and %s carry different payments: send one", x402.PaymentHeaderV1)
	}
	return cmp.Or(first, second), err
}

// PaymentIn is ProofIn, and whether the caller wants to pay by x402. A payment header alone says so.
func PaymentIn(header http.Header) (proof string, byX402 bool, err error) {
	const methodHeader = "Payment-Method"
	if proof, err = ProofIn(header); err != nil {
		return "", false, err
	}
	switch method := strings.ToLower(header.Get(methodHeader)); {
	case method == "wallet" && proof != "":
		return "", false, refusal.Invalid(methodHeader, "is wallet, and the request also carries an x402 payment: send one or the other")
	case method == "x402" || method == "wallet" || method == "":
		return proof, method == "x402" || proof != "", nil
	}
	return "", false, refusal.Invalid(methodHeader, "must be wallet or x402, or be left out")
}

// AddChallenge sets the header of a challenge.
func (s Site) AddChallenge(header http.Header, demand *payment.Demand) {
	if demand.Versions.V2 {
		header.Set(x402.ChallengeHeaderV2, demand.Terms.HeaderV2(demand.Refusal.Message))
	}
}

// AddReceipt sets the headers of a payment that has a transaction. It takes nil too.
func (s Site) AddReceipt(header http.Header, paid *payment.Payment) {
	if paid == nil || paid.TxHash == nil {
		return
	}
	network := paid.Terms.Network
	if !network.V2Only {
		header.Set(x402.ReceiptHeaderV1, x402.ReceiptHeader(x402.V1, network, paid.Payer, *paid.TxHash))
	}
	if s.X402V2 {
		header.Set(x402.ReceiptHeaderV2, x402.ReceiptHeader(x402.V2, network, paid.Payer, *paid.TxHash))
	}
}

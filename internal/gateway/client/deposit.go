package client

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/agentpay/agentpay/internal/chores"
	"github.com/agentpay/agentpay/ledger/money"
	"github.com/agentpay/agentpay/x402"
)

// depositTimeMax covers an authorization's life and the gateway's final check of it.
const depositTimeMax = 15 * time.Minute

// Deposit is a deposit as the gateway reports it.
type Deposit struct {
	ID       string `json:"id"`
	Status   string `json:"status"`
	Amount   string `json:"amount"`
	WalletID string `json:"wallet_id"`
	Network  string `json:"network"`
	Payer    string `json:"payer"`
	TxHash   string `json:"tx_hash"`
}

// Deposit pays USDC into the key's wallet and returns once it is credited. It signs at most once and then only
// resends, so no failure here can pay twice. Allow, if not nil, may refuse the terms before they are signed.
func (c Client) Deposit(
	ctx context.Context, idempotencyKey string, amount money.Money, payer *ecdsa.PrivateKey, allow func(x402.Terms) error,
) (deposit Deposit, err error) {
	ctx, cancel := context.WithTimeout(ctx, depositTimeMax)
	defer cancel()
	body := fmt.Appendf(nil, `{"amount": "%s"}`, amount)
	header := http.Header{"Idempotency-Key": {idempotencyKey}, "Content-Type": {"application/json"}}
	signed := false
	for failures := 0; ; {
		got, err := c.exchange(ctx, http.MethodPost, "/wallet/deposit", header, body)
		if err == nil {
			_ = json.Unmarshal(got.body, &deposit) // A refusal has none of its fields.
		}
		switch {
		case err == nil && deposit.Status == "credited":
			return deposit, nil
		case err == nil && got.status == http.StatusPaymentRequired && !signed:
			if err := sign(got, header, amount, payer, allow); err != nil {
				return deposit, err
			}
			signed = true
			continue
		case err == nil && deposit.Status == "manual_review":
			return deposit, fmt.Errorf("deposit %s waits for the operator's review: do not pay it again", deposit.ID)
		case err == nil && got.status == http.StatusAccepted:
			failures = 0
		case err == nil && (got.status < http.StatusInternalServerError || !signed):
			return deposit, cmp.Or(got.refusal(), fmt.Errorf("the answer was HTTP %d and no deposit: is AGENTPAY_URL a gateway?", got.status))
		case err == nil:
			err = got.refusal()
		}
		if failures++; failures == failuresMax || !chores.Pause(ctx, retryPause) {
			return deposit, fmt.Errorf("%w; it is not credited yet, so run this again with --idempotency-key %s", errors.Join(err, ctx.Err()), idempotencyKey)
		}
	}
}

func sign(challenge reply, header http.Header, amount money.Money, payer *ecdsa.PrivateKey, allow func(x402.Terms) error) error {
	terms, version, err := x402.ReadChallenge(challenge.header, challenge.body)
	if err != nil {
		return err
	}
	if !terms.Amount.Equal(amount) {
		return fmt.Errorf("the gateway asks for %s and not %s, so nothing was signed", terms.Amount, amount)
	}
	if allow != nil {
		if err := allow(terms); err != nil {
			return err
		}
	}
	payment, err := x402.Pay(terms, version, payer, time.Now())
	if err == nil {
		header.Set(payment.Header(terms))
	}
	return err
}

package payment

import (
	"context"
	"fmt"

	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/x402"
)

// Standing is what is known of the money of a payment that the gateway has given up.
// Anyone who has seen an authorization can submit it, so giving it up does not make it unpaid.
type Standing int

// Only Unpaid lets a reply say that nothing was paid, or ask for another signature.
const (
	Unpaid Standing = iota
	// Unknown means that the chain has not said.
	Unknown
	// Arriving means that its nonce is spent in a block that is too new to believe, or that it is about to be booked.
	Arriving
	Booked
)

// StoredStanding is the payment's standing as of the reconciler's last look.
func (p Payment) StoredStanding() Standing {
	switch {
	case p.Status != Paid:
		return Unpaid
	case p.DueAt != nil:
		return Arriving
	}
	return Booked
}

// AskChain looks at the chain for a payment that has been given up, and books any money that it finds.
func (s *Service) AskChain(ctx context.Context, id string) (Payment, Standing, error) {
	payment, fate, err := s.advance(ctx, id)
	switch {
	case err != nil:
		return payment, Unknown, err
	case payment.Status == Paid || payment.DueAt == nil:
		return payment, payment.StoredStanding(), nil
	case fate == x402.Unconfirmed:
		return payment, Arriving, nil
	case fate == x402.Unread:
		return payment, Unknown, nil
	}
	return payment, Unpaid, nil
}

// Explain tells a payer where the money of a payment that bought nothing is. It is empty for one that is Unpaid.
func (p Payment) Explain(standing Standing) string {
	place := "to wallet " + p.WalletID
	if p.CreditsPayer() {
		place = fmt.Sprintf("to the address %s. That credit pays for the next call or deposit that the address signs for, "+
			"whose own authorization is then not submitted", p.Payer)
	}
	switch standing {
	case Unknown:
		return fmt.Sprintf("The chain could not be read to see whether its payment was submitted. If it was, %s is credited %s", p.Amount, place)
	case Arriving:
		return fmt.Sprintf("Its payment is on chain, and once it is confirmed %s is credited %s", p.Amount, place)
	case Booked:
		return fmt.Sprintf("Its payment is on chain, and %s has been credited %s", p.Amount, place)
	}
	return ""
}

// CheckUnpaid returns nil only if the payer of a payment that has been given up may be asked to sign another.
func (s *Service) CheckUnpaid(ctx context.Context, id string) error {
	payment, standing, err := s.AskChain(ctx, id)
	if err != nil {
		return err
	}
	return payment.Refusal(standing)
}

// Refusal answers a request whose payment has been given up. It is nil for one that is Unpaid.
func (p Payment) Refusal(standing Standing) error {
	switch standing {
	case Unpaid:
		return nil
	case Unknown:
		return refusal.New(refusal.ProviderUnavailable, "this request did not go through. %s. Do not sign again: send it again shortly",
			p.Explain(standing)).With("retry_after", int(retryAfter.Seconds()))
	}
	return refusal.New(refusal.PaymentDuplicate, "this request did not go through. %s", p.Explain(standing)).With("payment_id", p.ID)
}

// stillArriving puts off a payment while an earlier one by its payer, which may cover it, waits for its confirmations.
func stillArriving(earlier Payment) error {
	return refusal.New(refusal.ProviderUnavailable, "an earlier payment of %s by this address is on chain and not confirmed yet, "+
		"and may cover this one: send the same request again shortly", earlier.Amount).With("retry_after", int(retryAfter.Seconds()))
}

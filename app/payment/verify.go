package payment

import (
	"context"
	"fmt"
	"time"

	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/x402"
)

// Verify has the facilitator check a claim, and returns the payment once it is past that. If no verdict comes
// the claim stays, and presenting the same proof again goes on from here.
func (s *Service) Verify(ctx context.Context, payment Payment) (_ Payment, err error) {
	if payment.Status == Claimed {
		if payment, err = s.verify(ctx, payment); err != nil {
			return payment, err
		}
	}
	if payment.Status != Released {
		return payment, nil
	}
	refused := invalid("the payment was not taken (%s)", payment.Detail)
	if !payment.EndedAt.Before(payment.ValidBefore.Add(-timeToMine)) {
		refused.Code = refusal.PaymentExpired
	}
	return payment, refused
}

func (s *Service) verify(ctx context.Context, payment Payment) (Payment, error) {
	proof, err := x402.DecodePayment(payment.Proof)
	if err != nil {
		return payment, fmt.Errorf("read the proof of %s: %w", payment.ID, err)
	}
	answer, err := s.rail.Facilitator.Verify(ctx, proof, payment.Terms)
	if err == nil && !answer.OK && answer.Reason.Fault() == x402.FaultOperator {
		err = fmt.Errorf("the facilitator refused our request: %s", answer.Reason)
	}
	if err != nil {
		return payment, unavailable("facilitator", err)
	}
	if !answer.OK {
		// The facilitator has the signature now. If somebody has submitted it, the payer must not be asked again.
		finding, err := s.trace(ctx, payment)
		if err != nil {
			return payment, unavailable("chain", err)
		}
		answer.OK = finding.Fate == x402.Paid || finding.Fate == x402.Unconfirmed
	}
	return s.change(ctx, payment.ID, func(payment *Payment, now time.Time) {
		switch {
		case payment.Status != Claimed:
		case answer.OK:
			payment.Status = Verified
		default:
			payment.end(Released, fmt.Sprintf("the facilitator refused it: %s", answer.Reason), now)
		}
	})
}

// Release gives up a payment that its purpose has turned down. One that is already being collected is left alone.
func (s *Service) Release(ctx context.Context, id, reason string) error {
	_, err := s.change(ctx, id, func(payment *Payment, now time.Time) { payment.release(reason, now) })
	return err
}

func (p *Payment) release(reason string, now time.Time) {
	if p.Status == Claimed || p.Status == Verified {
		p.end(Released, reason, now)
	}
}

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
	if payment.Detail == replaced {
		return payment, Duplicate(replaced)
	}
	if err := s.checkUnspent(ctx, payment); err != nil {
		return payment, err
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
		if answer.OK, err = s.onChain(ctx, payment); err != nil {
			return payment, err
		}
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

// onChain reports whether somebody has submitted a payment that we have not. The facilitator can, once it has been
// asked to verify it, and so can the payer.
func (s *Service) onChain(ctx context.Context, payment Payment) (bool, error) {
	finding, err := s.trace(ctx, payment)
	if err != nil {
		return false, unavailable("chain", err)
	}
	return finding.Fate == x402.Paid || finding.Fate == x402.Unconfirmed, nil
}

// Recheck takes a claim that has no verdict for verified if it is on chain, so that nothing replaces it.
func (s *Service) Recheck(ctx context.Context, payment Payment) (Payment, error) {
	if payment.Status != Claimed {
		return payment, nil
	}
	if submitted, _ := s.onChain(ctx, payment); !submitted { // While the chain cannot be read, no new claim is taken either.
		return payment, nil
	}
	return s.change(ctx, payment.ID, func(payment *Payment, _ time.Time) {
		if payment.Status == Claimed {
			payment.Status = Verified
		}
	})
}

// checkUnspent returns nil only if the payer of a released payment may be asked to sign another.
func (s *Service) checkUnspent(ctx context.Context, released Payment) error {
	submitted, err := s.onChain(ctx, released)
	if submitted {
		s.Nudge(released.ID)
		return refusal.New(refusal.PaymentDuplicate, "this payment is already on chain, though its request did not go through. "+
			"It is credited to wallet %s: do not sign again, and pay from the wallet", released.WalletID)
	}
	return err
}

// Release gives up a payment that its purpose has turned down. One that is already being collected is left alone.
// It returns a refusal if the payer must not be asked for another.
func (s *Service) Release(ctx context.Context, id, reason string) error {
	payment, err := s.change(ctx, id, func(payment *Payment, now time.Time) { payment.release(reason, now) })
	if err != nil || payment.Status != Released {
		return err
	}
	return s.checkUnspent(ctx, payment)
}

func (p *Payment) release(reason string, now time.Time) {
	if p.Status == Claimed || p.Status == Verified {
		p.end(Released, reason, now)
	}
}

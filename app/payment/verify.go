package payment

import (
	"cmp"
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
	if err := s.CheckUnpaid(ctx, payment.ID); err != nil {
		return payment, err
	}
	if payment.Replaced {
		return payment, Duplicate(replaced)
	}
	refused := invalid("the payment was not taken (%s)", payment.Detail)
	if !payment.EndedAt.Before(payment.ValidBefore.Add(-timeToMine)) {
		refused.Code = refusal.PaymentExpired
	}
	return payment, refused
}

func (s *Service) verify(ctx context.Context, payment Payment) (Payment, error) {
	proof, err := s.rail.proofFor(payment)
	if err != nil {
		return payment, err
	}
	answer, err := s.rail.Facilitator.Verify(ctx, proof, payment.Terms)
	if err != nil {
		return payment, s.beginOutage(ctx, PartVerify, err)
	}
	var fault string
	if answer.OK {
		s.endOutage(ctx, PartVerify)
	} else if fault, err = s.weighRefusal(ctx, payment, proof, answer.Reason); err != nil {
		return payment, err
	}
	return s.change(ctx, payment.ID, func(payment *Payment, now time.Time) {
		switch {
		case payment.Status != Claimed:
		case fault == "":
			payment.Status = Verified
		default:
			payment.end(Released, fault, now)
		}
	})
}

// weighRefusal returns what is wrong with a payment that the facilitator would not verify. That is nothing if it is
// already on chain. A refusal that neither the chain nor the clock bears out is the operator's trouble, and an error.
func (s *Service) weighRefusal(ctx context.Context, payment Payment, proof x402.Payment, reason x402.Reason) (fault string, err error) {
	finding, err := s.trace(ctx, payment)
	switch {
	case err != nil:
		return "", s.beginOutage(ctx, PartChain, err)
	case finding.Fate == x402.Paid || finding.Fate == x402.Unconfirmed:
		return "", nil
	case finding.Fate == x402.Unread:
		return "", unavailable(PartChain, retryAfter)
	case finding.Fate != x402.Unused:
		return fmt.Sprintf("on chain its authorization is %s", finding.Fate), nil
	case reason.TurnsPayerAway():
		return fmt.Sprintf("the facilitator does not serve this payer, so use another address: %s", reason), nil
	}
	if fault, err = s.faultOnChain(ctx, payment, proof); fault != "" || err != nil {
		return fault, err
	}
	now, err := s.db.Now(ctx)
	if err != nil {
		return "", err
	}
	if payment.ValidBefore.Sub(now) <= timeToMine {
		return "it has too little time left", nil
	}
	return "", s.beginOutage(ctx, PartVerify, fmt.Errorf("the facilitator refused a payment that the chain would take: %s", reason))
}

// faultOnChain returns what the chain shows that the payer has done to a claimed payment, short of spending its nonce.
// It is empty if the chain shows nothing.
func (s *Service) faultOnChain(ctx context.Context, payment Payment, proof x402.Payment) (string, error) {
	seen, err := s.rail.Chain.Inspect(ctx, proof)
	switch {
	case err != nil || seen.Halted != nil:
		return "", s.beginOutage(ctx, PartChain, cmp.Or(err, seen.Halted))
	case seen.Spent || seen.Block < payment.NextBlock: // An older block may be from before the payer had its money.
		return "", nil
	case seen.Balance.Less(payment.Amount):
		return "insufficient_funds: the payer no longer has the amount", nil
	case seen.BadSignature != nil:
		return fmt.Sprintf("the signature is no longer valid: %v", seen.BadSignature), nil //nolint:nilerr // It is the finding.
	}
	return "", nil
}

// onChain reports whether somebody has submitted a payment that we have not. The facilitator can, once it has been
// asked to verify it, and so can the payer.
func (s *Service) onChain(ctx context.Context, payment Payment) bool {
	finding, _ := s.trace(ctx, payment) // While the chain cannot be read, no new claim is taken either.
	return finding.Fate == x402.Paid || finding.Fate == x402.Unconfirmed
}

// Recheck takes a claim that has no verdict for verified if it is on chain, so that nothing replaces it.
func (s *Service) Recheck(ctx context.Context, payment Payment) (Payment, error) {
	if payment.Status != Claimed || !s.onChain(ctx, payment) {
		return payment, nil
	}
	return s.change(ctx, payment.ID, func(payment *Payment, _ time.Time) {
		if payment.Status == Claimed {
			payment.Status = Verified
		}
	})
}

// Release gives up a payment that its purpose has no use for. One that is already being collected is left alone.
func (s *Service) Release(ctx context.Context, id, reason string) error {
	_, err := s.change(ctx, id, func(payment *Payment, now time.Time) { payment.release(reason, now) })
	return err
}

func (p *Payment) release(reason string, now time.Time) {
	if p.Status == Claimed || p.Status == Verified {
		p.end(Released, reason, now)
	}
}

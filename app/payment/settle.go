package payment

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/agentpay/agentpay/x402"
)

const (
	// timeToMine is how long facilitators want an authorization to have left.
	timeToMine = 6 * time.Second
	// settleTimeMax bounds the wait for an authorization that is valid for longer, as a deposit's may be.
	settleTimeMax  = time.Hour
	sendPauseFirst = time.Second
	sendPauseMax   = 30 * time.Second
	// sendLease keeps other processes from sending while one does. Two sends could not charge twice, only waste gas.
	sendLease = x402.SettleTimeMax + 5*time.Second
	// outageAfterTries leaves room for one clash between a relayer's transactions, which is common and passes.
	outageAfterTries = 2
)

// deadline is when we stop trying to collect.
func (p Payment) deadline() time.Time {
	if limit := p.CreatedAt.Add(settleTimeMax); limit.Before(p.ValidBefore) {
		return limit
	}
	return p.ValidBefore
}

func (p Payment) maySend(now time.Time) bool {
	return p.Status == Settling && !now.Before(p.SendAfter) && now.Before(p.deadline())
}

// send asks the facilitator to submit the payment, if a try is due. Nothing that it answers ends the payment,
// though a refusal is a reason to see whether the chain shows a fault.
func (s *Service) send(ctx context.Context, payment Payment) (_ Payment, sent bool, err error) {
	if !s.onRail(payment) {
		return payment, false, nil
	}
	proof, err := s.rail.proofFor(payment)
	if err != nil {
		return payment, false, err
	}
	payment, err = s.change(ctx, payment.ID, func(payment *Payment, now time.Time) {
		if sent = payment.maySend(now); sent {
			payment.Tries, payment.Sends, payment.SendAfter = payment.Tries+1, payment.Sends+1, now.Add(sendLease)
		}
	})
	if err != nil || !sent {
		return payment, false, err
	}
	answer, trouble := s.rail.Facilitator.Settle(ctx, proof, payment.Terms)
	var payersFault string
	if trouble == nil && !answer.OK {
		trouble = fmt.Errorf("the facilitator answered %q", answer.Reason)
		payersFault, _ = s.faultOnChain(ctx, payment, proof) // Trouble with the chain has been recorded as an outage.
	}
	if payersFault == "" {
		s.noteSettling(ctx, payment, trouble)
	}
	// A shutdown that cuts the request short must still free the lease, or the next process would wait it out.
	payment, err = s.change(context.WithoutCancel(ctx), payment.ID, func(stored *Payment, now time.Time) {
		if stored.Status != Settling || stored.Tries != payment.Tries {
			return
		}
		stored.recordTry(answer, trouble, now)
		if errors.Is(trouble, x402.ErrNotSent) {
			stored.Sends = payment.Sends - 1
		}
		if payersFault != "" {
			stored.blamePayer(payersFault, now)
		}
	})
	return payment, true, err
}

// noteSettling begins an outage if a try that the payer did nothing to spoil shows one. A payment is tried again only
// while the chain lacks it, so the number of tries also shows up a facilitator whose successes never arrive.
func (s *Service) noteSettling(ctx context.Context, payment Payment, trouble error) {
	if trouble != nil {
		s.log.Warn("settling gave no receipt; the chain will decide", "payment", payment.ID, "try", payment.Tries, "cause", trouble)
	}
	// No request is waiting for the refusals that these return.
	switch {
	case errors.Is(trouble, x402.ErrSellerRefused), errors.Is(trouble, context.DeadlineExceeded),
		trouble != nil && payment.Tries >= outageAfterTries:
		_ = s.beginOutage(ctx, PartSettle, trouble)
	case payment.Tries > outageAfterTries:
		_ = s.beginOutage(ctx, PartSettle, errors.New("the facilitator says that it has settled a payment which the chain does not show"))
	}
}

func (p *Payment) recordTry(answer x402.Answer, trouble error, now time.Time) {
	p.SendAfter = now.Add(min(sendPauseFirst*time.Duration(p.Tries*(p.Tries+1)), sendPauseMax))
	if p.Upfront {
		p.SendAfter = p.deadline()
	}
	if answer.Transaction != (common.Hash{}) {
		p.Hint = answer.Transaction
	}
	p.Detail = ""
	if trouble != nil {
		p.Detail = trouble.Error()
	}
}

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
	// doubtTime is how long a refusal that the chain does not bear out waits, in case the facilitator has
	// submitted the payment after all.
	doubtTime = 10 * time.Second
)

// deadline is when we stop trying to collect.
func (p Payment) deadline() time.Time {
	if limit := p.CreatedAt.Add(settleTimeMax); limit.Before(p.ValidBefore) {
		return limit
	}
	return p.ValidBefore
}

func (p Payment) maySend(now time.Time) bool {
	return p.Status == Settling && p.RefusedAt == nil && !now.Before(p.SendAfter) && now.Before(p.deadline())
}

// send asks the facilitator to submit the payment, if a try is due. Nothing that it answers ends the payment.
func (s *Service) send(ctx context.Context, payment Payment) (_ Payment, sent bool, err error) {
	proof, err := x402.DecodePayment(payment.Proof)
	if err != nil || !s.onRail(payment) {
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
	refused, doubt := false, time.Duration(0)
	if trouble == nil && !answer.OK {
		refused, doubt = s.weigh(ctx, payment, proof, answer)
		trouble = fmt.Errorf("the facilitator answered %q", answer.Reason)
	}
	if trouble != nil {
		s.log.Warn("settling gave no receipt; the chain will decide", "payment", payment.ID, "try", payment.Tries, "cause", trouble)
	}
	// A shutdown that cuts the request short must still free the lease, or the next process would wait it out.
	payment, err = s.change(context.WithoutCancel(ctx), payment.ID, func(stored *Payment, now time.Time) {
		if stored.Status != Settling || stored.Tries != payment.Tries {
			return
		}
		stored.SendAfter = now.Add(min(sendPauseFirst*time.Duration(stored.Tries*(stored.Tries+1)), sendPauseMax))
		if answer.Transaction != (common.Hash{}) {
			stored.Hint = answer.Transaction
		}
		if errors.Is(trouble, x402.ErrNotSent) {
			stored.Sends = payment.Sends - 1
		}
		if trouble != nil {
			stored.Detail = trouble.Error()
		}
		if refused {
			stored.RefusedAt = new(now.Add(doubt))
		}
	})
	return payment, true, err
}

// weigh decides whether a facilitator's no is the payer's doing, and how long to doubt it.
func (s *Service) weigh(ctx context.Context, payment Payment, proof x402.Payment, answer x402.Answer) (refused bool, doubt time.Duration) {
	fault := answer.Reason.Fault()
	if fault != x402.FaultPayer && fault != x402.FaultUnclear {
		return false, 0
	}
	seen, err := s.rail.Chain.Inspect(ctx, proof)
	if err == nil && !seen.Spent && (seen.Balance.Less(payment.Amount) || seen.BadSignature != nil) {
		return true, 0
	}
	// Its word alone counts only if no transaction can be on its way. With no work at stake, waiting is safer.
	return payment.OnCredit && fault == x402.FaultPayer && payment.Sends == 1 && answer.Transaction == (common.Hash{}), doubtTime
}

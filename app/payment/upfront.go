package payment

import (
	"context"
	"time"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/refusal"
)

// While settling fails, a call's payment is settled before the call runs. Its money is credited like a deposit and
// the call is then paid from that, so the trial which finds the facilitator working again costs the operator nothing.

// A request waits for that money as long as it asks to, within these bounds.
const upfrontWaitMin, upfrontWaitMax = 3 * time.Second, 30 * time.Second

// PaidUpfront returns a payment that was collected for a request before its call, or nil.
func (s *Service) PaidUpfront(ctx context.Context, slot, requestHash string) (*Payment, error) {
	return database.First[Payment](s.db.ORM(ctx).
		Where("upfront AND slot = ? AND request_hash = ? AND status = ?", slot, requestHash, Paid))
}

// CollectUpfront has a verified payment settled, and returns nil once its money has been credited.
func (s *Service) CollectUpfront(ctx context.Context, id string, wait time.Duration) error {
	_, err := s.change(ctx, id, func(payment *Payment, now time.Time) {
		if payment.waitsForRequest() {
			payment.SendAfter = now
		}
	})
	if err != nil {
		return err
	}
	s.await(ctx, id, min(max(wait, upfrontWaitMin), upfrontWaitMax), func(payment Payment) bool { return payment.waitsForRequest() && payment.Detail != "" })
	payment, standing, err := s.AskChain(ctx, id)
	switch {
	case err != nil || standing == Booked:
		return err
	case payment.Open() || standing != Unpaid:
		if _, err := s.checkOpen(ctx); err != nil {
			return err
		}
		return unavailable(PartSettle, retryAfter)
	}
	return refusal.New(refusal.PaymentExpired, "the payment was not collected (%s): sign this challenge and send the request again", payment.Detail)
}

// waitsForRequest is true between tries at an upfront payment. Only its request starts another,
// so that a payer who was turned away and has left is not collected from.
func (p Payment) waitsForRequest() bool {
	return p.Upfront && p.Status == Settling && p.SendAfter.Equal(p.deadline())
}

package invocation

import (
	"context"
	"fmt"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger/money"
)

// awaitPayment keeps a result back until the chain shows its payment.
func (b *batch) awaitPayment(call *store.Call) {
	b.Slots(call).Free()
	call.Status, call.Attempt, call.Job = Unknown, "", ""
	b.Update(call)
}

// Ready tells the payment service to collect for a call only once its result is stored, unless it is to be paid upfront.
func (s *Service) Ready(ctx context.Context, claim payment.Payment) (payment.Readiness, error) {
	switch call, err := store.Find(ctx, s.config.DB, claim.Reference); {
	case err != nil:
		return payment.Absent, err
	case call == nil && claim.Upfront:
		return payment.Collect, nil
	case call == nil:
		return payment.Absent, nil
	case call.FinishedAt != nil || call.PaymentID != claim.ID:
		return payment.Abandon, nil
	case call.Status == Unknown:
		return payment.Collect, nil
	}
	return payment.Working, nil
}

// Conclude ends a call as its payment has ended, or puts it in review.
func (s *Service) Conclude(_ context.Context, ended payment.Payment) error {
	concluding := stepOn(store.Ref{ID: ended.Reference, AccountID: ended.AccountID}, func(b *batch, call *store.Call) error {
		if call.PaymentID != ended.ID {
			return notFound() // It was paid from a wallet.
		}
		return b.conclude(call, ended)
	})
	concluding.needs.PaymentID = ended.ID
	call, err := s.do(concluding)
	switch {
	case err != nil && !refusal.Is(err, refusal.NotFound):
		return err
	case ended.Status == payment.Paid && (err != nil || call.Charged.IsZero()):
		return payment.ErrNothingToPayFor
	}
	return nil
}

func (b *batch) conclude(call *store.Call, ended payment.Payment) error {
	switch {
	case call.Billing == BillSettled:
		return nil
	case b.Payment(ended.ID).Status != string(ended.Status):
		return nil // The payment has moved on, and whoever moved it brings the newer word.
	case ended.Status == payment.Paid && b.canCollect(call):
		return b.collect(call)
	case call.FinishedAt != nil:
		return nil
	case ended.Status == payment.Review:
		b.review(call, "the chain has not shown whether the payment was made: do not pay again, and read this call later")
		return nil
	}
	if call.ResultID != "" {
		call.Loss = call.Reserved
	}
	if ended.Status == payment.Paid || ended.Sends == 0 && !ended.PayerFault {
		return b.fail(call, interrupted())
	}
	return b.fail(call, refusal.New(refusal.PaymentFailed, "the payment failed (%s); nothing was charged, and there is no result", ended.Detail))
}

// canCollect reports whether money that has arrived buys its call. Otherwise it is credited to the payer.
// It may have come after the call was released, and the key may have spent its limit since.
func (b *batch) canCollect(call *store.Call) bool {
	hasResult := call.ResultID != "" && b.Now().Sub(call.CreatedAt) < retention
	if !hasResult || b.Payment(call.PaymentID).Booked {
		return false
	}
	if call.FinishedAt == nil {
		return true // Its price still counts against the key's limits.
	}
	for _, each := range b.budgets(call.KeyID, call.CreatedAt) {
		if each.limit.Less(each.spent.Add(call.Reserved)) {
			return false
		}
	}
	return true
}

// collect books a call's payment and delivers its result.
func (b *batch) collect(call *store.Call) error {
	if err := b.Collect(call.ID, call.PaymentID, call.AccountID, call.Reserved); err != nil {
		return fmt.Errorf("book the payment of %s: %w", call.ID, err)
	}
	call.ErrorCode, call.ErrorMessage = "", ""
	if call.FinishedAt == nil {
		return b.settle(call, call.Reserved, call.Reserved, nil)
	}
	b.Amend(call, func() {
		call.Status, call.Billing, call.Charged, call.Loss = Succeeded, BillSettled, call.Reserved, money.Zero
	})
	b.Spend(call.KeyID, call.CreatedAt, call.Charged)
	b.finished = append(b.finished, call)
	return nil
}

func (b *batch) review(call *store.Call, message string) {
	if call.Status != ManualReview {
		call.Status, call.ErrorCode, call.ErrorMessage = ManualReview, refusal.SettlementUnknown, message
		b.Update(call)
		b.finished = append(b.finished, call)
	}
}

package invocation

import (
	"context"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger/money"
)

// CostDue is what settling a call whose cost is unknown would charge now: its last known bill, within its limits.
func (s *Service) CostDue(ctx context.Context, id string) (due money.Money, err error) {
	call, err := s.find(ctx, id)
	if err != nil || call.Bill == nil {
		return due, err
	}
	if price := call.Bill.Price(); !call.Reserved.Less(price) {
		return price, nil // No limit can lower what the hold covers, so this needs no lock.
	}
	_, err = s.do(stepOn(call.Ref(), func(b *batch, call *store.Call) error {
		due, _ = b.collectable(call, call.Bill.Price())
		return nil
	}))
	return due, err
}

// SettleCost ends a call whose cost is unknown by charging CostDue, and returns the charge. If the operator agreed
// to an amount and another is now due, it refuses.
func (s *Service) SettleCost(ctx context.Context, id string, agreed *money.Money) (money.Money, error) {
	return s.decideCost(ctx, id, func(b *batch, call *store.Call) error {
		if call.ErrorCode != refusal.CostUnknown {
			if call.CappedBy == cappedByOperator || agreed != nil && !agreed.Equal(call.Charged) {
				return endedOtherwise(call)
			}
			return nil
		}
		if due, _ := b.collectable(call, call.Bill.Price()); agreed != nil && !agreed.Equal(due) {
			return refusal.Invalid("amount", "is now %s and not %s, so nothing was charged: confirm it again", due, *agreed)
		}
		return b.giveUp(call)
	})
}

// WaiveCost ends a call whose cost is unknown without charging it.
func (s *Service) WaiveCost(ctx context.Context, id string) error {
	_, err := s.decideCost(ctx, id, func(b *batch, call *store.Call) error {
		if call.ErrorCode != refusal.CostUnknown {
			if call.Charged.IsPositive() {
				return endedOtherwise(call)
			}
			return nil
		}
		// Its result has been delivered, so it has succeeded.
		call.ErrorCode, call.ErrorMessage, call.CappedBy = "", "", cappedByOperator
		return b.settle(call, call.Bill.Price(), money.Zero, nil)
	})
	return err
}

func (s *Service) decideCost(
	ctx context.Context, id string, decide func(*batch, *store.Call) error,
) (money.Money, error) {
	call, err := s.find(ctx, id)
	if err != nil {
		return money.Zero, err
	}
	if call, err = s.do(stepOn(call.Ref(), decide)); err != nil {
		return money.Zero, err
	}
	return call.Charged, nil
}

func endedOtherwise(call *store.Call) error {
	return refusal.New(refusal.NotFound,
		"this call has just ended another way, with a charge of %s: nothing more was done", call.Charged)
}

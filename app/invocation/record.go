package invocation

import (
	"context"
	"encoding/json"
	"time"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger/money"
)

// Record is a call as its account's people see it.
type Record struct {
	Invocation
	AccountID string `json:"account_id"`
	// Input is nil once it is no longer kept.
	Input      json.RawMessage `json:"input,omitzero"`
	HeldAt     time.Time       `json:"held_at"`
	StartedAt  *time.Time      `json:"started_at,omitzero"`
	FinishedAt *time.Time      `json:"finished_at,omitzero"`
	// Upstream is for operators alone.
	Upstream *Upstream `json:"upstream,omitzero"`
}

// Upstream is the operator's side of a call.
type Upstream struct {
	Provider      string       `json:"provider"`
	Job           string       `json:"job,omitzero"`
	Interruptions int          `json:"interruptions"`
	Cost          *money.Money `json:"cost,omitempty"`
	Loss          money.Money  `json:"loss"`
}

// Record returns any account's call. Whether its asker may see it is for the door to check.
func (s *Service) Record(ctx context.Context, id string) (record Record, err error) {
	call, err := s.find(ctx, id)
	if err != nil {
		return record, err
	}
	record = Record{
		AccountID: call.AccountID, HeldAt: call.CreatedAt, StartedAt: call.StartedAt, FinishedAt: call.FinishedAt,
		Upstream: &Upstream{call.Provider, call.Job, call.Interruptions, call.UpstreamCost, call.Loss},
	}
	if record.Invocation, err = s.show(ctx, call); err == nil {
		record.Input, err = store.ReadPayload(ctx, s.config.DB, call.InputID, retention)
	}
	return record, err
}

// DecideCost ends a call whose cost is unknown, by charging its last known bill or by letting it go free.
func (s *Service) DecideCost(ctx context.Context, id string, charge bool) error {
	call, err := s.find(ctx, id)
	if err != nil {
		return err
	}
	_, err = s.do(stepOn(call.Ref(), func(b *batch, call *store.Call) error {
		switch {
		case call.ErrorCode != refusal.CostUnknown:
			return nil
		case charge:
			return b.giveUp(call)
		}
		// Its result has been delivered, so it has succeeded.
		call.ErrorCode, call.ErrorMessage, call.CappedBy = "", "", cappedByOperator
		return b.settle(call, call.Bill.Price(), money.Zero, nil)
	}))
	return err
}

package invocation

import (
	"context"
	"encoding/json"
	"time"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/capabilities/finding"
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
	// Verdict is what the result says, once it has been delivered.
	Verdict finding.Verdict `json:"verdict,omitzero"`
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
	// Cost includes that of the FailedAttempts. Delivered means that Provider gave a result.
	FailedAttempts []FailedAttempt `json:"failed_attempts,omitzero"`
	Delivered      bool            `json:"delivered"`
}

// Record returns any account's call. Whether its asker may see it is for the door to check.
func (s *Service) Record(ctx context.Context, id string) (record Record, err error) {
	call, err := s.find(ctx, id)
	if err != nil {
		return record, err
	}
	record = Record{
		AccountID: call.AccountID, HeldAt: call.CreatedAt, StartedAt: call.StartedAt, FinishedAt: call.FinishedAt,
		Upstream: &Upstream{
			Provider: call.Provider, Job: call.Job, Interruptions: call.Interruptions, Cost: call.UpstreamCost,
			Loss: call.Loss, FailedAttempts: call.FailedAttempts, Delivered: call.Delivered(),
		},
	}
	// A result that waits for its payment is kept back, and so is what it says.
	if call.Status == Succeeded {
		record.Verdict = call.Verdict
	}
	if record.Invocation, err = s.show(ctx, call); err == nil {
		record.Input, err = store.ReadPayload(ctx, s.config.DB, call.InputID, retention)
	}
	return record, err
}

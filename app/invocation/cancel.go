package invocation

import (
	"context"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
)

// Cancel releases a call that no provider has yet. Cancelling it again returns it unchanged.
func (s *Service) Cancel(caller account.Caller, id string) (Invocation, error) {
	if !ids.Valid("inv", id) {
		return Invocation{}, notFound()
	}
	call, err := s.do(stepOn(store.Ref{ID: id, AccountID: caller.AccountID}, func(b *batch, call *store.Call) error {
		switch {
		case !caller.Sees(call.AccountID, call.Scope):
			return notFound()
		case call.ErrorCode == refusal.Cancelled:
			return nil
		case call.PaymentID != "":
			return refusal.New(refusal.NotCancellable, "a call paid by x402 cannot be cancelled: read it with GET /agent/v1/invocations/%s", id)
		case !unstarted(call):
			return refusal.New(refusal.NotCancellable,
				"the call has started or ended, and can no longer be cancelled: read it with GET /agent/v1/invocations/%s", id)
		}
		return b.fail(call, refusal.New(refusal.Cancelled, "the call was cancelled before it started; nothing was charged"))
	}))
	if err != nil {
		return Invocation{}, err
	}
	return view(call), nil
}

func unstarted(call *store.Call) bool { return call.Status == Authorized && call.StartedAt == nil }

// ReleaseRevoked releases the queued calls of a key that has just been revoked. The sweep would do it a moment later.
func (s *Service) ReleaseRevoked(ctx context.Context, keyID string) error {
	queued, err := store.FindQueued(ctx, s.config.DB, keyID, s.config.Limits.UnfinishedCalls)
	if err != nil {
		return err
	}
	return s.each(queued, releaseIfDoomed)
}

// ReleaseRestored releases the calls that a restore has made overdue, and returns their number. Each may have been
// run and answered since the backup. No server may be running yet.
func (s *Service) ReleaseRestored(ctx context.Context) (released int, err error) {
	for {
		overdue, err := store.FindOverdue(ctx, s.config.DB)
		if err != nil || len(overdue) == 0 {
			return released, err
		}
		err = s.each(overdue, func(b *batch, call *store.Call, _ store.Stray) error {
			return b.fail(call, refusal.New(refusal.ExecutionInterrupted,
				"the gateway was restored from a backup in which this call had not ended; nothing was charged: try again with a new Idempotency-Key"))
		})
		if err != nil {
			return released, err
		}
		released += len(overdue)
	}
}

package invocation

import (
	"context"
	"time"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
)

// Get returns a call with its result. Any of the account's own keys may read it, and a child key only if it made it.
func (s *Service) Get(ctx context.Context, caller account.Caller, id string) (Invocation, error) {
	return s.Await(ctx, caller, id, 0)
}

// Await is Get that waits up to wait for the call to end.
func (s *Service) Await(ctx context.Context, caller account.Caller, id string, wait time.Duration) (Invocation, error) {
	ended, stop := s.watchers.watch(id)
	defer stop()
	call, err := s.find(ctx, id)
	if err != nil {
		return Invocation{}, err
	}
	if !caller.Sees(call.AccountID, call.Scope) {
		return Invocation{}, notFound()
	}
	return s.awaitAndShow(ctx, call, ended, wait)
}

// awaitAndShow waits for a call, and then for the database if its result cannot be read yet. Any error names the call.
func (s *Service) awaitAndShow(
	ctx context.Context, call *store.Call, ended <-chan *store.Call, wait time.Duration,
) (Invocation, error) {
	waitEnds := time.Now().Add(wait)
	call = s.await(ctx, call, ended, wait)
	until := time.Now().Add(min(time.Until(waitEnds), outageWaitMax))
	shown, err := s.show(ctx, call)
	for databaseUnavailable(err) && s.pause(ctx.Done(), until) {
		shown, err = s.show(ctx, call)
	}
	if err != nil {
		DeliveryIn(ctx).setOutstanding(true)
		return shown, Unreadable(call.ID, err)
	}
	return shown, nil
}

// Unreadable is the error of a call that exists, and whose result could not be read.
func Unreadable(id string, cause error) error {
	return refusal.New(refusal.ServiceUnavailable, "%s may have been charged, and could not be read just now: "+
		"read it by its id, or send the same request again, which will not pay twice", id).
		With("invocation_id", id).Because(cause)
}

// MadeWith returns the id of the call that an idempotency key has made, which is empty if it has made none.
func (s *Service) MadeWith(ctx context.Context, caller account.Caller, idempotencyKey string) (string, error) {
	call, err := store.FindRequest(ctx, s.config.DB, store.Request{Scope: caller.Scope(), IdempotencyKey: idempotencyKey})
	if call == nil {
		return "", err
	}
	return call.ID, nil
}

// List returns a page of the calls that this key made, newest first and without results, and their number.
func (s *Service) List(ctx context.Context, caller account.Caller, offset, limit int) ([]Invocation, int64, error) {
	calls, total, err := store.ListByKey(ctx, s.config.DB, caller.KeyID, offset, limit)
	listed := make([]Invocation, len(calls))
	for i, call := range calls {
		listed[i] = view(call)
	}
	if err == nil {
		err = s.addReceipts(ctx, listed)
	}
	return listed, total, err
}

// Spent is what counts against a key's limits: the open holds and charges of it and of all below it.
type Spent = store.Spent

// Spent returns some keys' counters now.
func (s *Service) Spent(ctx context.Context, keyIDs ...string) (map[string]Spent, error) {
	return store.ReadSpent(ctx, s.config.DB, keyIDs)
}

func (s *Service) find(ctx context.Context, id string) (*store.Call, error) {
	if !ids.Valid("inv", id) {
		return nil, notFound()
	}
	call, err := store.Find(ctx, s.config.DB, id)
	if err == nil && call == nil {
		return nil, notFound()
	}
	return call, err
}

// show is view with the receipt and the result. Only a call that is paid for, or whose hold will pay for it, shows one.
func (s *Service) show(ctx context.Context, call *store.Call) (_ Invocation, err error) {
	call, standing, err := s.askChain(ctx, call)
	if err != nil {
		return Invocation{}, err
	}
	shown := []Invocation{view(call)}
	shown[0].Standing = standing
	if shown[0].Progress = s.progressOf(ctx, call); call.Status == Succeeded || call.ErrorCode == refusal.CostUnknown {
		if shown[0].Result = call.Result; call.Result == nil {
			shown[0].Result, err = store.ReadPayload(ctx, s.config.DB, call.ResultID, retention)
			shown[0].ResultExpired = shown[0].Result == nil
		}
	}
	if err == nil {
		err = s.addReceipts(ctx, shown)
	}
	return shown[0], err
}

func notFound() error {
	return refusal.New(refusal.NotFound, "there is no such invocation that this key can see: check the id, which begins with inv_")
}

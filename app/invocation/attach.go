package invocation

import (
	"context"
	"time"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
)

const (
	// attachedWaitMax is how long a stream's caller is kept waiting for a provider to have room.
	attachedWaitMax = 30 * time.Second
	// attachedPollEvery is the slow poll behind the word that a slot is free.
	attachedPollEvery = 2 * time.Second
)

// Stream is Invoke for a call whose output is wanted as it is made. The call takes the same steps, but in this
// process, and has ended on return. Once ctx ends the work is stopped, and what it had made is billed.
// A replay waits up to wait for the original, and sends nothing.
func (w *Worker) Stream(ctx context.Context, request Request, wait time.Duration, send func(id string, piece []byte) error) (Invocation, error) {
	if !w.enter() {
		return Invocation{}, refusal.New(refusal.ServiceUnavailable, "the gateway is stopping: send the same request again shortly")
	}
	defer w.handling.Done()
	s := w.service
	request.attached = true
	caller := request.Caller
	admitted, replayed, err := s.Invoke(context.WithoutCancel(ctx), request, 0)
	if err != nil {
		return admitted, err
	}
	if replayed {
		return s.Await(ctx, caller, admitted.ID, wait)
	}
	ref := store.Ref{ID: admitted.ID, AccountID: caller.AccountID}
	listener := &capabilities.Listener{Gone: ctx.Done(), Send: func(piece []byte) error { return send(ref.ID, piece) }}
	woken, stop := s.watchers.watch(ref.ID)
	defer stop()
	for {
		// Each turn ends the call, or leaves it for the next provider or in line, where its deadline will end it.
		call := w.attempt(ref, ids.New("att"), listener)
		switch {
		case call == nil:
			return admitted, nil
		case call.Status != Authorized:
			return s.awaitAndShow(context.WithoutCancel(ctx), call, woken, 0)
		case call.Waiting:
			select {
			case <-woken:
			case <-time.After(attachedPollEvery):
			case <-ctx.Done():
			}
		}
	}
}

// abandoned is why a stream's call must not start, or nil.
func (w *Worker) abandoned(listener *capabilities.Listener) *refusal.Error {
	select {
	case <-listener.Gone:
		return capabilities.Abandoned()
	case <-w.executing.Done():
		return interrupted()
	default:
		return nil
	}
}

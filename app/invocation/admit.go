package invocation

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/internal/telemetry"
)

// admission is an application with the ids that its call will have, made before the transaction.
type admission struct {
	application
	id, hash, trace string
	input           store.Payload
	// claim is the verified payment of a call that is paid by x402.
	claim *payment.Payment
	// delivery is set if the request has no idempotency key, and so may join a call or leave its own to a retry.
	delivery *Delivery
	// callerLeft is closed once the caller has gone, and wait is how long it would stay.
	callerLeft <-chan struct{}
	wait       time.Duration
}

// Invoke admits a call, or finds the one that this request repeats, and waits up to wait for it to end.
// A refusal moves no money and does not use up the idempotency key. An error about a call that may exist
// has its invocation_id.
func (s *Service) Invoke(ctx context.Context, request Request, wait time.Duration) (_ Invocation, replayed bool, err error) {
	// Watching starts before admission, so that the quickest call cannot end unseen.
	id, requestID, byX402 := ids.New("inv"), request.RequestID, request.X402 != nil
	ended, stop := s.watchers.watch(id)
	defer stop()

	// The request is not used after this, so that a large input is not kept in memory during the wait.
	call, err := s.accept(ctx, id, request, wait)
	noteAdmitted(ctx)
	if err != nil {
		return Invocation{}, false, err
	}
	if call.ID != id && wait > 0 && !isFinal(call.Status) {
		ended, stop = s.watchers.watch(call.ID)
		defer stop()
		s.Hear(call.ID) // It may have ended between the admission and the watch.
	}
	shown, err := s.awaitAndShow(ctx, call, ended, wait)
	if err == nil && byX402 && call.Source == store.SourceWallet {
		s.addUpfrontReceipt(ctx, call, &shown)
	}
	return shown, call.RequestID != requestID, err
}

// accept admits a request under a new id, or returns the call that it repeats.
func (s *Service) accept(
	ctx context.Context, id string, request Request, wait time.Duration,
) (call *store.Call, err error) {
	if err := s.CheckIdempotencyKey(request.IdempotencyKey); err != nil {
		return nil, err
	}
	asked := admission{
		application: s.apply(request), id: id, input: store.NewPayload(request.Input),
		trace: telemetry.Parent(ctx), callerLeft: ctx.Done(), wait: wait,
	}
	asked.hash, err = request.hash()
	if err != nil {
		return nil, err
	}
	if request.mayJoin() {
		asked.delivery = DeliveryIn(ctx)
	}

	// A caller that hangs up must not leave a staged input or a claim behind.
	admitting, span := telemetry.Start(context.WithoutCancel(ctx), "admit")
	if request.X402 != nil {
		call, err = s.admitByX402(admitting, asked)
	} else {
		call, err = s.admit(admitting, asked)
	}
	endSpan(span, call, refusal.From(err))
	return call, err
}

func (s *Service) admit(ctx context.Context, asked admission) (*store.Call, error) {
	if asked.unknownEndpoint == nil && asked.unpriced == nil {
		if err := asked.input.Stage(ctx, s.config.DB); err != nil {
			return nil, fmt.Errorf("store the input: %w", err)
		}
	}
	admitting := s.newAdmissionStep(asked)
	call, err := admitting.commit()
	switch {
	case err == nil:
		asked.delivery.track(call.Ref(), asked)
		if call.ID != asked.id {
			asked.input.Unstage(ctx, s.config.DB)
		}
		return call, nil
	case admitting.inDoubt(err):
		// The call may exist, and then it needs its input.
		asked.delivery.track(store.Ref{ID: admitting.callID, AccountID: asked.Caller.AccountID}, asked)
		asked.delivery.setOutstanding(true)
		return nil, mayExist(admitting.callID).Because(err)
	case admitting.refused != nil:
		asked.input.Unstage(ctx, s.config.DB)
	}
	return nil, err
}

func (s *Service) decideAdmission(b *batch, asked admission, earlier *store.Call) (*store.Call, error) {
	if earlier != nil && earlier.ID == asked.id {
		b.queue(earlier)
		return earlier, nil
	}
	if err := b.Key(asked.Caller.KeyID).Accepts(asked.Caller); err != nil {
		return nil, err
	}
	if earlier != nil && earlier.RequestHash != asked.hash {
		return nil, conflict(earlier)
	}
	if earlier != nil && asked.claim != nil {
		return nil, paidAlready(earlier)
	}
	if earlier != nil {
		return earlier, nil
	}
	judged, err := s.judge(b, asked.application)
	if err != nil {
		return nil, err
	}
	if judged.denied != nil {
		return nil, judged.denied
	}
	call, err := asked.call(judged, s.rests.order(asked.offer.Providers, b.Now()), b.Now())
	if err != nil {
		return nil, err
	}
	if asked.claim != nil {
		err = b.payBy(call, asked.claim)
	} else {
		err = b.Reserve(call.Hold())
	}
	if err != nil {
		return nil, fmt.Errorf("secure the price of %s: %w", call.ID, err)
	}
	b.Spend(call.KeyID, call.CreatedAt, call.Reserved)
	b.Usage(call.AccountID).Open(call)
	b.Attach(asked.input)
	b.Insert(call)
	b.queue(call)
	return call, nil
}

func conflict(earlier *store.Call) error {
	return refusal.New(refusal.IdempotencyConflict, "this Idempotency-Key made %s with another endpoint, input or max_charge: "+
		"send that request unchanged, or use a new key", earlier.ID)
}

func (a admission) call(judged verdict, providers []string, now time.Time) (*store.Call, error) {
	terms, err := json.Marshal(judged.plan.Terms)
	if err != nil {
		return nil, fmt.Errorf("encode the terms of %s: %w", a.Endpoint, err)
	}
	mode, startBy := store.ModeQueued, now.Add(queueWaitMax)
	if a.attached {
		mode, startBy = store.ModeAttached, now.Add(attachedWaitMax)
	}
	return &store.Call{
		Source: store.SourceWallet, Mode: mode,
		AccountID: a.Caller.AccountID, KeyID: a.Caller.KeyID, WalletID: a.Caller.WalletID,
		Scope: a.Caller.Scope(), IdempotencyKey: a.IdempotencyKey, RequestHash: a.hash, RequestID: a.RequestID, Trace: a.trace,
		Endpoint: a.Endpoint, InputID: a.input.ID, InputBytes: int64(len(a.Input)), Terms: terms,
		TimeoutSec: int(judged.plan.Timeout / time.Second), Repeatable: a.offer.Repeatable,
		MaxCharge: a.MaxCharge, Reserved: judged.hold, CreatedAt: now, StartBy: startBy,
		Progress: store.Progress{
			ID: a.id, Status: Authorized, Billing: BillOpen,
			Provider: providers[0], Fallbacks: providers[1:],
			QueuedAt: now, DeadlineAt: startBy,
		},
	}, nil
}

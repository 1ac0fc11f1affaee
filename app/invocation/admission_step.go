package invocation

import (
	"context"
	"time"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/internal/refusal"
)

// admissionStep is the step that admits a request, and what it remembers from one run to the next.
type admissionStep struct {
	step
	service *Service
	asked   admission
	// callID is the call that a run made or joined. That run may have committed even if it seemed to fail.
	callID string
	// firstRunAt is the database's time at the first run.
	firstRunAt time.Time
	// unsure means that the last run waited to hear whether a twin's caller is still there.
	unsure bool
}

func (s *Service) newAdmissionStep(asked admission) *admissionStep {
	a := &admissionStep{service: s, asked: asked}
	a.needs = asked.needs(store.Request{Scope: asked.Caller.Scope(), IdempotencyKey: asked.IdempotencyKey})
	if asked.delivery != nil {
		a.needs.TwinsOf, a.needs.LiveTwins = asked.hash, asked.delivery.retry
	}
	if asked.claim != nil {
		a.needs.PaymentID = asked.claim.ID
	}
	a.bytes, a.decide = asked.input.BatchBytes(), a.run
	return a
}

// commit repeats the step while its outcome is not known, for as long as the caller would wait.
func (a *admissionStep) commit() (*store.Call, error) {
	began := time.Now()
	for {
		if a.asked.delivery != nil && a.service.departures.overdue.Load() {
			// This may be the retry of a request that left during an outage.
			if err := a.service.storeDepartures(context.Background()); err != nil && a.callID == "" {
				return nil, err
			}
		}
		a.unsure = false
		call, err := a.service.do(&a.step)
		until := began.Add(min(a.asked.wait, outageWaitMax))
		if a.unsure {
			until = began.Add(twinWaitMax)
		}
		again := err != nil && (a.unsure || a.inDoubt(err))
		if !again || !a.service.pause(a.asked.callerLeft, until) {
			return call, err
		}
	}
}

// inDoubt reports whether the step may have been committed in spite of its error.
func (a *admissionStep) inDoubt(err error) bool {
	return a.callID != "" && (a.untried || databaseUnavailable(err))
}

func (a *admissionStep) run(b *batch) (*store.Call, error) {
	earlier := b.Earlier(a.needs.Request)
	if a.needs.Awaited && b.AwaitedBy(a.needs.CallID) == a.asked.RequestID {
		return b.Call(a.needs.CallID), nil // An earlier run joined it, and only the reply to the commit was lost.
	}
	if earlier == nil && a.asked.claim == nil && a.callerHasLeft() {
		// The caller would never learn of the call, and its retry may have been answered already.
		return nil, refusal.New(refusal.Cancelled, "the caller left before the call was admitted; nothing was charged")
	}
	if a.asked.delivery != nil && earlier == nil {
		twin, err := a.join(b)
		if twin != nil || err != nil {
			return twin, err
		}
	}
	call, err := a.service.decideAdmission(b, a.asked, earlier)
	if err != nil {
		return nil, err
	}
	if a.asked.delivery != nil && earlier == nil {
		b.Await(call, a.asked.RequestID, a.service.process)
	}
	a.callID = call.ID
	return call, nil
}

func (a *admissionStep) callerHasLeft() bool {
	select {
	case <-a.asked.callerLeft:
		return true
	default:
		return false
	}
}

// join gives the request a call that nobody received, if it repeats one. Like a replay, it meets no limit.
func (a *admissionStep) join(b *batch) (*store.Call, error) {
	caller := a.asked.Caller
	if err := b.Key(caller.KeyID).Accepts(caller); err != nil {
		return nil, err
	}
	if a.firstRunAt.IsZero() {
		a.firstRunAt = b.Now()
	}
	asker := twinAsker{process: a.service.process, retry: a.asked.delivery.retry, since: a.firstRunAt}
	id, unsure := asker.choose(b.Twins(caller.KeyID, a.asked.hash), b.Now())
	a.unsure = unsure
	switch {
	case unsure:
		return nil, refusal.New(refusal.ServiceUnavailable,
			"an earlier try of this request may still be running: send the same request again shortly")
	case id == "":
		return nil, nil
	}
	a.callID, a.needs.CallID, a.needs.Awaited = id, id, true
	b.Await(b.Call(id), a.asked.RequestID, a.service.process)
	return b.Call(id), nil
}

func mayExist(id string) *refusal.Error {
	return refusal.New(refusal.ServiceUnavailable, "the database stopped answering as %s was admitted, so it may "+
		"run and be charged: read it by its id, or send the same request again, which will not pay twice", id).
		With("invocation_id", id)
}

package invocation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/finding"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/internal/strictjson"
	"github.com/agentpay/agentpay/ledger/money"
)

// ending is what came of one attempt.
type ending struct {
	outcome capabilities.Outcome
	result  store.Payload
	// pending is set when the work goes on at the provider.
	pending *capabilities.Pending
	// failure is set when there is no outcome to charge for.
	failure                  *refusal.Error
	providerFailed, tryAgain bool
	// siteFailed means that the fault lies with a site that the caller named.
	siteFailed bool
	// cutShort means that the gateway stopped the attempt, to shut down.
	cutShort bool
	// finding is what a delivered result says, and cost what the provider says that a failure cost.
	finding finding.Finding
	cost    *money.Money
}

// execute runs a started call on its provider. No transaction is open meanwhile.
func (s *Service) execute(ctx context.Context, call *store.Call, now time.Time, listener *capabilities.Listener) (ended ending) {
	defer func() {
		if cause := recover(); cause != nil {
			ended = ending{failure: interrupted().Because(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))}
		}
	}()
	polling := call.Job != ""
	entry, err := s.load(ctx, call)
	if err != nil {
		return ending{tryAgain: polling, failure: refusal.New(refusal.StartLost,
			"the call was accepted but could not be started; nothing was charged: try again with a new Idempotency-Key").Because(err)}
	}
	job := capabilities.Job{
		InvocationID: call.ID, Provider: call.Provider, RequestID: call.RequestID, AccountID: call.AccountID, Input: call.Input, Terms: call.Terms, Hold: call.Reserved,
		Handle: call.Job, Left: timesOutAt(call).Sub(now), Delivered: call.Status == Unknown, Media: s.config.Media, Listener: listener,
		Report: s.reporter(ctx, call.ID),
	}
	timeMax := job.Left
	if polling {
		timeMax = pollTimeMax
	}
	running, cancel := context.WithTimeout(ctx, timeMax)
	defer cancel()
	outcome, err := entry.Run(running, job)
	defer func() {
		ended.finding = finding.Of(call.Endpoint, ended.result.Body)
		ended.cost = cmp.Or(capabilities.CostOf(err), outcome.UpstreamCost)
	}()
	ended.pending, _ = errors.AsType[*capabilities.Pending](err)
	switch {
	case ended.pending != nil:
		return ended
	case ctx.Err() != nil && (err != nil || call.Repeatable):
		// A crawl answers a cut with its pages so far, which are not what was asked for.
		return ending{cutShort: true}
	case err == nil:
		return delivered(outcome, job)
	case errors.Is(err, capabilities.ErrTimedOut):
		return ending{failure: timedOut(call)}
	case running.Err() != nil:
		ended.failure, ended.tryAgain = timedOut(call), polling
	case refusal.From(err) != nil:
		ended.failure, ended.tryAgain = refusal.From(err), errors.Is(err, capabilities.ErrTryAgain)
	default:
		ended.failure = interrupted().Because(err)
	}
	ended.providerFailed = errors.Is(err, capabilities.ErrProvider)
	ended.siteFailed = errors.Is(err, capabilities.ErrSite) || refusal.Is(err, refusal.FetchFailed)
	return ended
}

// load finds a call's capability and makes sure that its input is at hand.
func (s *Service) load(ctx context.Context, call *store.Call) (*capabilities.Entry, error) {
	entry, err := s.config.Catalog.For(call.AccountID).Find(call.Endpoint)
	if err != nil || call.Input != nil {
		return entry, err
	}
	if call.Input, err = store.ReadPayload(ctx, s.config.DB, call.InputID, retention); err == nil && call.Input == nil {
		err = errors.New("its input is not in the database")
	}
	return entry, err
}

func delivered(outcome capabilities.Outcome, job capabilities.Job) ending {
	if job.Delivered {
		return ending{outcome: outcome}
	}
	if outcome.TooLarge || len(outcome.Result) > capabilities.ResultBytesMax {
		outcome.TooLarge, outcome.Result = true, nil
		return ending{outcome: outcome}
	}
	result, err := strictjson.Storable(outcome.Result)
	if err != nil {
		return ending{failure: interrupted().Because(fmt.Errorf("the result is not JSON: %w", err))}
	}
	return ending{outcome: outcome, result: store.NewPayload(result)}
}

// finish records an attempt's ending on its call.
func (b *batch) finish(call *store.Call, ended ending) error {
	if ended.cutShort {
		return b.interrupt(call)
	}
	noteAttempt(call, ended)
	// A job that has only started says nothing of health yet: it may be that every one fails.
	if ended.failure == nil && ended.pending == nil || ended.providerFailed {
		b.noteHealth(call, ended.providerFailed)
	}
	switch {
	case ended.pending != nil:
		return b.park(call, *ended.pending)
	case ended.failure == nil:
		return b.deliver(call, ended.outcome, ended.result)
	case ended.tryAgain && call.Job != "":
		return b.park(call, capabilities.Pending{Handle: call.Job})
	case ended.tryAgain && len(call.Fallbacks) > 0:
		next := call.Fallbacks[0]
		call.Fallbacks = call.Fallbacks[1:]
		b.requeue(call, next)
		return nil
	case call.Status == Unknown:
		return b.giveUp(call)
	}
	return b.fail(call, ended.failure)
}

func (b *batch) deliver(call *store.Call, outcome capabilities.Outcome, result store.Payload) error {
	call.Bill = &outcome.Bill
	if outcome.TooLarge {
		return b.refuseTooLarge(call)
	}
	if result.ID != "" {
		b.Attach(result)
		call.ResultID, call.Result = result.ID, result.Body
	}
	switch {
	case call.PaymentID != "" && call.Bill.Price().IsPositive(): // A check that turned out free lets its payment go.
		b.awaitPayment(call)
		return nil
	case outcome.Provisional != nil:
		return b.awaitCost(call, *outcome.Provisional)
	}
	return b.charge(call)
}

func (b *batch) refuseTooLarge(call *store.Call) error {
	price := call.Bill.Price()
	if call.PaymentID != "" {
		call.Loss = price
		return b.fail(call, refusal.New(refusal.ResultTooLarge, "the result is too large to store; nothing was charged: ask for less"))
	}
	charge := price
	if call.Reserved.Less(price) {
		charge, call.CappedBy = call.Reserved, cappedByHold
	}
	return b.settle(call, price, charge,
		refusal.New(refusal.ResultTooLarge, "the result is too large to store; the work was charged, up to the hold: ask for less"))
}

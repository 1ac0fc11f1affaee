package invocation

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/internal/strictjson"
	"github.com/agentpay/agentpay/ledger/money"
)

// ending is what came of one attempt.
type ending struct {
	outcome capabilities.Outcome
	result  store.Payload
	// failure is set when there is no outcome to charge for.
	failure *refusal.Error
	// cutShort means that the gateway stopped the attempt, to shut down.
	cutShort bool
}

// execute runs a started call on its provider. No transaction is open meanwhile.
func (s *Service) execute(ctx context.Context, call *store.Call) (ended ending) {
	defer func() {
		if cause := recover(); cause != nil {
			ended = ending{failure: interrupted().Because(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))}
		}
	}()
	entry, err := s.load(ctx, call)
	if err != nil {
		return ending{failure: refusal.New(refusal.StartLost,
			"the call was accepted but could not be started; nothing was charged: try again with a new Idempotency-Key").Because(err)}
	}
	running, cancel := context.WithTimeout(ctx, time.Duration(call.TimeoutSec)*time.Second)
	defer cancel()
	outcome, err := entry.Run(running, capabilities.Job{Provider: call.Provider, Input: call.Input, Terms: call.Terms})
	switch {
	case err == nil:
		return delivered(outcome)
	case ctx.Err() != nil:
		return ending{cutShort: true}
	case running.Err() != nil:
		return ending{failure: timedOut(call)}
	case refusal.From(err) != nil:
		return ending{failure: refusal.From(err)}
	default:
		return ending{failure: interrupted().Because(err)}
	}
}

// load finds a call's capability and makes sure that its input is at hand.
func (s *Service) load(ctx context.Context, call *store.Call) (*capabilities.Entry, error) {
	entry, err := s.config.Catalog.Find(call.Endpoint)
	if err != nil || call.Input != nil {
		return entry, err
	}
	if call.Input, err = store.ReadPayload(ctx, s.config.DB, call.InputID, retention); err == nil && call.Input == nil {
		err = errors.New("its input is not in the database")
	}
	return entry, err
}

func delivered(outcome capabilities.Outcome) ending {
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

// finish records an attempt's ending on its running call.
func (b *batch) finish(call *store.Call, ended ending) error {
	switch {
	case ended.cutShort:
		return b.interrupt(call)
	case ended.failure != nil && ended.failure.Code == refusal.ProviderUnavailable && len(call.Fallbacks) > 0:
		next := call.Fallbacks[0]
		call.Fallbacks = call.Fallbacks[1:]
		b.requeue(call, next)
		return nil
	case ended.failure != nil:
		return b.fail(call, ended.failure)
	}
	outcome := ended.outcome
	call.Units, call.UpstreamCost = outcome.Units, outcome.UpstreamCost
	switch {
	case outcome.TooLarge && call.PaymentID != "":
		call.Loss = outcome.Price
		return b.fail(call, refusal.New(refusal.ResultTooLarge,
			"the result is over %d MiB and cannot be stored; nothing was charged: ask for less", capabilities.ResultBytesMax>>20))
	case outcome.TooLarge:
		return b.settle(call, outcome.Price, money.Min(outcome.Price, call.Reserved), refusal.New(refusal.ResultTooLarge,
			"the result is over %d MiB and cannot be stored; the work was charged, up to the hold: ask for less", capabilities.ResultBytesMax>>20))
	}
	b.Attach(ended.result)
	call.ResultID, call.Result = ended.result.ID, ended.result.Body
	if call.PaymentID != "" {
		b.awaitPayment(call)
		return nil
	}
	return b.settle(call, outcome.Price, b.collectable(call, outcome.Price), nil)
}

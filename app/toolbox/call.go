package toolbox

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger/money"
)

const (
	// WaitUsual is within the minute that clients give a request.
	WaitUsual     = 50 * time.Second
	progressEvery = 5 * time.Second
)

// Call is one use of a tool.
type Call struct {
	Visitor
	Tool string
	// Arguments have passed strictjson.Normalize, or are empty.
	Arguments []byte
	MaxCharge *money.Money
	// Resource names what is sold in a challenge.
	Resource string
	// Payable lets x402 pay for a tool that is not a check.
	Payable bool
	// Once, if set, is the call's idempotency key as it is stored, and holds from any address.
	Once string
	Wait time.Duration
	// Progress, if set, is told of a call that has not ended: at once, and then every few seconds.
	Progress func(invocation.Invocation)
}

func orEmpty(arguments []byte) []byte {
	if len(arguments) == 0 || string(arguments) == "null" {
		return []byte("{}")
	}
	return arguments
}

// Call runs a tool.
func (b *Box) Call(ctx context.Context, call Call) Outcome {
	call.Arguments = orEmpty(call.Arguments)
	outcome := Outcome{Header: http.Header{}, tool: call.Tool, requestID: call.RequestID}
	outcome.Header.Set(echo.HeaderXRequestID, call.RequestID)
	if err := b.dispatch(ctx, call, &outcome); err != nil {
		b.refuse(ctx, call.Route, &outcome, err)
	}
	return outcome
}

func (b *Box) dispatch(ctx context.Context, call Call, outcome *Outcome) error {
	if call.Key == nil && !b.Keyless {
		return needsKey("this gateway")
	}
	if at := slices.IndexFunc(ownTools, func(own ownTool) bool { return own.name == call.Tool }); at >= 0 {
		outcome.Private = true
		return b.runOwn(ctx, ownTools[at], call, outcome)
	}
	entry, catalogued, err := b.find(call.Key, call.Tool)
	if err != nil {
		return err
	}
	sold := entry.Description
	if err := b.CheckSize(sold, len(call.Arguments)); err != nil {
		return err
	}
	if outcome.tool, outcome.Check = nameOf(sold), sold.Tool != ""; !outcome.Check {
		err := b.buy(ctx, sold, call, outcome)
		if _, demanded := errors.AsType[*payment.Demand](err); demanded {
			offer, _ := entry.Price(call.Arguments) // It has just been priced.
			outcome.Quote, outcome.QuoteLife = offer.Details, offer.QuoteLife
		}
		return err
	}
	outcome.Private = !catalogued
	return b.check(ctx, entry, catalogued, call, outcome)
}

func (b *Box) runOwn(ctx context.Context, own ownTool, call Call, outcome *Outcome) error {
	if err := own.schema.Check("arguments", call.Arguments); err != nil {
		return err
	}
	if call.Key != nil && !own.changes {
		if err := b.Accounts.PaceRead(ctx, call.Key.Caller(), 1); err != nil {
			return err
		}
	}
	result, err := own.run(ctx, b, call)
	if err == nil {
		outcome.Result, err = capabilities.Encode(result)
	}
	return err
}

// buy makes an invocation, which the visitor's wallet or its payment pays for.
func (b *Box) buy(ctx context.Context, sold capabilities.Description, call Call, outcome *Outcome) (err error) {
	request := invocation.Request{Endpoint: sold.ID, Input: call.Arguments, MaxCharge: call.MaxCharge, RequestID: call.RequestID}
	opened := call.Payable || sold.OpenToX402()
	switch {
	case call.Key != nil || b.Invocations.Payable(sold.ID, opened):
	case sold.Tool == "":
		return needsKey("this tool")
	default:
		return refusal.New(refusal.PaymentRequired, "this call is not free, and this gateway takes no x402 payments: send an agent key, or use the free calls of the next UTC day")
	}
	if call, err = b.asRepeatOfPayer(ctx, call); err != nil {
		return err
	}
	if call.Key == nil || call.Payment != "" || call.byX402 {
		request.X402 = &invocation.X402{
			Proof: call.Payment, Resource: call.Resource, Opened: opened,
			RepeatHash: call.repeatHash(), IdempotencyHash: call.idempotencyHash(),
		}
	}
	if request.Caller, err = b.caller(ctx, call.Visitor); err != nil {
		return err
	}
	if request.IdempotencyKey, err = b.Once(ctx, call); err != nil {
		return err
	}
	made, err := b.invoke(ctx, request, call)
	if err != nil {
		return err
	}
	err = b.show(made, outcome)
	if refusal.Is(err, refusal.PaymentFailed) && made.Standing == payment.Unpaid {
		return b.Payments.Demand(ctx, refusal.From(err), b.Payments.Terms(made.Billing.Reserved, call.Resource, sold.Description))
	}
	return err
}

func (b *Box) invoke(ctx context.Context, request invocation.Request, call Call) (invocation.Invocation, error) {
	if call.Progress == nil {
		made, _, err := b.Invocations.Invoke(ctx, request, call.Wait)
		return made, err
	}
	made, _, err := b.Invocations.Invoke(ctx, request, 0)
	for waited := time.Duration(0); err == nil && !made.Final() && waited < call.Wait && ctx.Err() == nil; waited += progressEvery {
		call.Progress(made)
		// The caller has to learn the id whatever becomes of this read.
		if later, err := b.Invocations.Await(ctx, request.Caller, made.ID, min(progressEvery, call.Wait-waited)); err == nil {
			made = later
		}
	}
	return made, err
}

func (b *Box) caller(ctx context.Context, visitor Visitor) (account.Caller, error) {
	switch {
	case visitor.Key != nil:
		return visitor.Key.Caller(), nil
	case !b.Keyless || !b.Payments.Enabled():
		return account.Caller{}, needsKey("reading a call")
	}
	shared, err := b.Accounts.Keyless(ctx)
	return shared.Caller(), err
}

// Await returns a call once it has ended or the wait is over. For a caller with no key, knowing its id is the right to read it.
func (b *Box) Await(ctx context.Context, visitor Visitor, id string, wait time.Duration) (invocation.Invocation, error) {
	caller, err := b.caller(ctx, visitor)
	if err != nil {
		return invocation.Invocation{}, err
	}
	return b.Invocations.Await(ctx, caller, id, wait)
}

// MadeFor returns the id of the call that is stored under an idempotency key, which is empty if there is none.
func (b *Box) MadeFor(ctx context.Context, visitor Visitor, once string) (string, error) {
	caller, err := b.caller(ctx, visitor)
	if err != nil {
		return "", err
	}
	return b.Invocations.MadeWith(ctx, caller, once)
}

// Cancel releases a call that has not started.
func (b *Box) Cancel(ctx context.Context, visitor Visitor, id string) (invocation.Invocation, error) {
	caller, err := b.caller(ctx, visitor)
	if err != nil {
		return invocation.Invocation{}, err
	}
	return b.Invocations.Cancel(caller, id)
}

package toolbox

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/agentpay/agentpay/app/keyless"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/threat"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/internal/strictjson"
)

// repeatsPerHour bounds the repeats of free calls. Their results are not stored, so each repeat runs the check again.
const repeatsPerHour = 60

// errNotFree sends a paid check on to be bought.
var errNotFree = errors.New("the call must be paid for")

// check runs a threat check inline if nobody is to pay for it, and otherwise buys it.
func (b *Box) check(ctx context.Context, entry *capabilities.Entry, catalogued bool, call Call, outcome *Outcome) error {
	sold := entry.Description
	offer, err := entry.Price(call.Arguments)
	switch {
	case err != nil && call.asksOnlyThePrice() && sold.DefaultHold.IsPositive() && sold.UnavailableReason == "" && b.Payments.Enabled():
		return b.Payments.Demand(ctx, payment.Required(""), b.Payments.Terms(sold.DefaultHold, call.Resource, sold.Description))
	case err != nil:
		return capabilities.Citing(err, call.RequestID)
	case offer.Most.IsZero():
		if err = b.admitFree(ctx, sold, catalogued, offer, call); err == nil {
			outcome.Fixture = offer.Fixture
			_, err = b.inline(ctx, entry, offer, call, outcome)
		}
		return err
	case call.Key == nil && call.Payment == "":
		if err := b.freeTier(ctx, entry, offer, call, outcome); !errors.Is(err, errNotFree) {
			return err
		}
		outcome.Result, outcome.Signature = nil, nil
		outcome.Header.Del("Link")
	}
	return b.buy(ctx, sold, call, outcome)
}

// asksOnlyThePrice is true of a scanner, which sends no arguments and expects a challenge.
func (c Call) asksOnlyThePrice() bool {
	return c.Key == nil && c.Payment == "" && c.SkipsFreeTier && string(c.Arguments) == "{}"
}

func (b *Box) admitFree(ctx context.Context, sold capabilities.Description, catalogued bool, offer capabilities.Offer, call Call) error {
	switch {
	case call.Key != nil && catalogued:
		return b.Invocations.AdmitInline(call.Key.Caller(), sold.ID, offer)
	case call.Key != nil:
		return b.Invocations.AdmitInline(call.Key.Caller(), "", offer)
	case offer.Fixture || sold.Keyless.PerHour == 0:
		return nil
	}
	return b.Count(ctx, call.Visitor, sold.Tool, sold.Keyless.PerHour)
}

// Count holds the visitor's address to a number of something in an hour.
func (b *Box) Count(ctx context.Context, visitor Visitor, what string, perHour int) error {
	return b.Counter.Count(ctx, visitor.address, what, perHour)
}

// inline reports whether the call would have been charged for.
func (b *Box) inline(ctx context.Context, entry *capabilities.Entry, offer capabilities.Offer, call Call, outcome *Outcome) (billed bool, err error) {
	job := capabilities.Job{Input: call.Arguments, RequestID: call.RequestID, Visitor: threat.Visitor{
		AbuseKey: call.abuseKey, Usage: func(ctx context.Context, key string) (threat.Usage, error) { return b.usage(ctx, call.Visitor, key) },
	}}
	if call.Key != nil {
		job.AccountID = call.Key.AccountID
	}
	ran, err := b.Invocations.RunInline(ctx, entry, offer, job)
	if err != nil {
		return false, err
	}
	return ran.Bill.Price().IsPositive(), b.deliver(ran.Result, outcome)
}

// freeTier runs a paid check on one of the caller's free calls, which counts only if the check would have been charged.
func (b *Box) freeTier(ctx context.Context, entry *capabilities.Entry, offer capabilities.Offer, call Call, outcome *Outcome) (err error) {
	if paid, err := b.paidBefore(ctx, call); paid || err != nil {
		return cmp.Or(err, errNotFree)
	}
	billed := false
	if entry.Description.Keyless.FreeIfAbsent {
		if billed, err = b.inline(ctx, entry, offer, call, outcome); !billed || err != nil {
			return err
		}
	}
	if call.SkipsFreeTier {
		return errNotFree
	}
	caller, err := b.Counter.Caller(ctx, call.address)
	if err != nil {
		return err
	}
	defer b.tellFreeCallsLeft(ctx, caller, outcome)
	free, err := b.freeCall(ctx, caller, entry, call)
	if err != nil {
		return err
	}
	grant, err := b.Counter.Claim(ctx, free)
	if grant == keyless.NoneLeft {
		return cmp.Or(err, errNotFree)
	}
	if grant == keyless.Repeated {
		err = b.Count(ctx, call.Visitor, "repeating a free call", repeatsPerHour)
	}
	if !billed && err == nil {
		billed, err = b.inline(ctx, entry, offer, call, outcome)
	}
	// A result is not given unless it has been counted.
	if settleErr := b.Counter.Settle(ctx, free, billed && err == nil); err == nil {
		err = settleErr
	}
	return err
}

func (b *Box) freeCall(ctx context.Context, caller string, entry *capabilities.Entry, call Call) (keyless.FreeCall, error) {
	once, err := b.Once(ctx, call)
	if err != nil {
		return keyless.FreeCall{}, err
	}
	input, err := strictjson.Canonical(call.Arguments)
	return keyless.FreeCall{Caller: caller, Once: once, Input: entry.Description.ID + " " + string(input)}, err
}

// paidBefore reports whether the call's idempotency key has bought one already, which is then its answer.
func (b *Box) paidBefore(ctx context.Context, call Call) (bool, error) {
	if call.IdempotencyKey == "" && call.Once == "" || !b.Payments.Enabled() {
		return false, nil
	}
	once, err := b.Once(ctx, call)
	if err != nil {
		return false, err
	}
	id, err := b.MadeFor(ctx, call.Visitor, once)
	return id != "", err
}

func (b *Box) tellFreeCallsLeft(ctx context.Context, caller string, outcome *Outcome) {
	if left, err := b.Counter.Left(ctx, caller); err == nil {
		outcome.Header.Set("X-Free-Tier-Limit", strconv.Itoa(b.Counter.FreePerDay))
		outcome.Header.Set("X-Free-Tier-Remaining", strconv.Itoa(left))
	}
}

func (b *Box) usage(ctx context.Context, visitor Visitor, secret string) (usage threat.Usage, err error) {
	if visitor.Key != nil || secret != "" {
		usage.KeyStatus = new("active")
	}
	if secret != "" {
		if _, err := b.Accounts.Authenticate(ctx, secret); refusal.From(err) != nil {
			usage.KeyStatus = new("invalid_or_expired")
		} else if err != nil {
			return usage, err
		}
	}
	if usage.Identifier, err = b.Counter.Caller(ctx, visitor.address); err != nil || !b.Keyless {
		return usage, err
	}
	usage.Remaining, err = b.Counter.Left(ctx, usage.Identifier)
	usage.Limit, usage.Used = b.Counter.FreePerDay, b.Counter.FreePerDay-usage.Remaining
	return usage, err
}

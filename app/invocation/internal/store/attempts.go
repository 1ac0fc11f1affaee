package store

import (
	"slices"

	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger/money"
)

// FailedAttempt is how a call fared on a provider that did not serve it. It is kept in the call's own row, so
// recording it takes no statement of its own.
type FailedAttempt struct {
	Provider string       `json:"provider"`
	Code     refusal.Code `json:"code"`
	// Cause may describe the operator's account at the provider, so it is for operators alone.
	Cause string       `json:"cause"`
	Cost  *money.Money `json:"cost,omitempty"`
	// MayBeBilled means that the provider may have done the work, whether or not it has said what that cost.
	MayBeBilled bool `json:"may_be_billed,omitzero"`
	// SiteFailed means that the fault lay with a site that the caller named, and not with the provider.
	SiteFailed bool `json:"site_failed,omitzero"`
}

// NoteFailure records a failure on the call's provider. A job is polled many times, so a later failure replaces an
// earlier one there, and the list is never longer than the call's providers.
func (c *Call) NoteFailure(failed FailedAttempt) {
	failed.Provider = c.Provider
	if earlier := c.failureHere(); earlier != nil && failed.Cost == nil {
		failed.Cost = earlier.Cost
	}
	c.FailedAttempts = append(c.failuresElsewhere(), failed)
	c.UpstreamCost = c.costWith(nil)
}

// NoteDelivery records what the call's provider charged for its result, if it says. Earlier failures elsewhere add
// to the cost, and polls that failed here no longer matter.
func (c *Call) NoteDelivery(cost *money.Money) {
	c.FailedAttempts = c.failuresElsewhere()
	c.UpstreamCost = c.costWith(cost)
}

// Delivered reports whether the call's provider served it.
func (c *Call) Delivered() bool { return c.Bill != nil && c.failureHere() == nil }

func (c *Call) failureHere() *FailedAttempt {
	at := slices.IndexFunc(c.FailedAttempts, func(each FailedAttempt) bool { return each.Provider == c.Provider })
	if at < 0 {
		return nil
	}
	return &c.FailedAttempts[at]
}

// failuresElsewhere is a copy, since steps hand out copies of the call that share its list.
func (c *Call) failuresElsewhere() (others []FailedAttempt) {
	for _, each := range c.FailedAttempts {
		if each.Provider != c.Provider {
			others = append(others, each)
		}
	}
	return others
}

// costWith sums a cost and those of the failed attempts. It is nil if none of them is known.
func (c *Call) costWith(total *money.Money) *money.Money {
	for _, each := range c.FailedAttempts {
		switch {
		case each.Cost == nil:
		case total == nil:
			total = each.Cost
		default:
			total = new(total.Add(*each.Cost))
		}
	}
	return total
}

// deliveryCost is the part of UpstreamCost that paid for the result, or nil if the provider did not say.
func (c *Call) deliveryCost() *money.Money {
	failures := c.costWith(nil)
	if failures == nil || c.UpstreamCost == nil {
		return c.UpstreamCost
	}
	if rest := c.UpstreamCost.Sub(*failures); rest.IsPositive() {
		return &rest
	}
	return nil
}

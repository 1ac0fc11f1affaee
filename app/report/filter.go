package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/agentpay/agentpay/capabilities/finding"
	"github.com/agentpay/agentpay/internal/refusal"
)

// callLifeMax is how long before its charge a call is looked for. Calls end within hours unless the gateway is down.
const callLifeMax = 31 * 24 * time.Hour

var (
	// verdicts are the Statuses that speak of a call's result, and billings those that speak of its money.
	verdicts = []string{
		string(finding.Flagged), string(finding.Caution), string(finding.Inconclusive), string(finding.NoFlags),
		string(finding.Refused), string(finding.Incomplete),
	}
	billings = map[string]string{"open": "authorized", "released": "released"}

	// Statuses are what a list of calls can be narrowed to.
	Statuses = slices.Concat([]string{"succeeded"}, verdicts,
		[]string{"failed", "timed_out", "open", "authorized", "running", "unknown", "manual_review", "released"})
)

// Filter picks calls. With no AccountID it picks among all accounts'. Status "open" is any call that
// still holds money, and "released" any that ended uncharged.
type Filter struct {
	AccountID, WalletID, Endpoint, Source, Status string
	// KeyID picks a key's calls and those of every key below it, as its spend does.
	KeyID string
	// Provider is where a call ended. TriedOn is any provider that it reached, and FailedOn one that it failed on.
	Provider, TriedOn, FailedOn string
	// Since and Until bound when a call began, by whole UTC days. Since is inclusive, and either may be zero.
	Since, Until time.Time
	// ChargedIn, if set, picks the calls whose charge was posted in a period.
	ChargedIn Period
}

// checked refuses an unknown status, and narrows the days to those that ChargedIn allows.
func (f Filter) checked() (Filter, error) {
	if f.Status != "" && !slices.Contains(Statuses, f.Status) {
		return f, refusal.Invalid("status", "must be one of %v", Statuses)
	}
	if f.ChargedIn == (Period{}) {
		return f, nil
	}
	if earliest := f.ChargedIn.Since.Add(-callLifeMax); f.Since.Before(earliest) {
		f.Since = earliest
	}
	if cmp.Or(f.Until, endOfTime).After(f.ChargedIn.Until) {
		f.Until = f.ChargedIn.Until
	}
	return f, nil
}

func (f Filter) matches(call Call) bool {
	same := func(wanted, got string) bool { return wanted == "" || wanted == got }
	return same(f.AccountID, call.AccountID) &&
		same(f.WalletID, call.WalletID) &&
		same(f.Endpoint, call.Endpoint) &&
		same(f.Source, call.Source) &&
		same(f.Provider, call.Provider) &&
		(same(f.KeyID, call.KeyID) || slices.Contains(call.KeyAncestors, f.KeyID)) &&
		(same(f.Status, call.Status) || f.Status == call.Verdict || billings[f.Status] == call.Billing) &&
		(f.TriedOn == "" || call.triedOn(f.TriedOn)) &&
		(f.FailedOn == "" || call.failedOn(f.FailedOn)) &&
		(f.ChargedIn == Period{} || call.chargedIn(f.ChargedIn)) &&
		Period{f.Since, f.Until}.has(call.CreatedAt)
}

func (c Call) triedOn(provider string) bool {
	return c.HasBill && c.Provider == provider ||
		slices.ContainsFunc(c.FailedAttempts, func(each FailedAttempt) bool { return each.Provider == provider })
}

func (c Call) failedOn(provider string) bool {
	return slices.ContainsFunc(c.FailedAttempts, func(each FailedAttempt) bool {
		return each.Provider == provider && !each.SiteFailed
	})
}

func (c Call) chargedIn(period Period) bool {
	return c.Charged.IsPositive() && c.FinishedAt != nil && period.has(*c.FinishedAt)
}

func (p Period) has(moment time.Time) bool {
	return !moment.Before(p.Since) && moment.Before(cmp.Or(p.Until, endOfTime))
}

// keyAndBelow is SQL for the ids of @key and of every key below it.
const keyAndBelow = `(SELECT CAST(@key AS text) COLLATE "C" AS id UNION ALL
	SELECT id FROM agent_keys WHERE parent_id <> '' AND ancestors @> to_jsonb(CAST(@key AS text)) )`

package store

import (
	"context"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/ledger/money"
)

const (
	tallyGroups  = "account_id, day, key_id, endpoint, provider, source"
	tallyFigures = "calls, failed, costed, charged, refunded, cost, loss, tried, failed_here, uncosted"
)

type tallyGroup struct{ AccountID, Day, KeyID, Endpoint, Provider, Source string }

// tally is a batch's change to the sums that reports read.
type tally struct {
	tallyGroup
	Calls, Failed, Costed         int
	Charged, Refunded, Cost, Loss money.Money
	// These count the calls that reached the provider, wherever they ended: all of them, those that failed on it,
	// and the failures that it may have billed without saying for how much.
	Tried, FailedHere, Uncosted int
}

var insertTallies = database.BulkInsert[tally]("usage_log", tallyGroups+", "+tallyFigures, "")

// Tally adds a call that has just finished to the sums.
func (b *Batch) Tally(call *Call) { b.count(call, 1, money.Money.Add) }

// Amend changes a finished call, and the sums with it.
func (b *Batch) Amend(call *Call, change func()) {
	b.count(call, -1, money.Money.Sub)
	change()
	b.Tally(call)
	b.Update(call)
}

func (b *Batch) tallyOf(call *Call, provider string) *tally {
	group := tallyGroup{call.AccountID, Day(call.CreatedAt), call.KeyID, call.Endpoint, provider, call.Source}
	if b.tallies[group] == nil {
		b.tallies[group] = &tally{tallyGroup: group}
	}
	return b.tallies[group]
}

// count puts a call under the provider that it ended on, and each failed attempt under its own.
func (b *Batch) count(call *Call, calls int, with func(total, amount money.Money) money.Money) {
	t := b.tallyOf(call, call.Provider)
	t.Calls += calls
	t.Charged = with(t.Charged, call.Charged)
	t.Refunded = with(t.Refunded, call.Refunded)
	t.Loss = with(t.Loss, call.Loss)
	cost := call.deliveryCost()
	if cost != nil {
		t.Cost = with(t.Cost, *cost)
	}
	if call.Billing == BillReleased {
		t.Failed += calls
	} else if cost != nil {
		t.Costed += calls
	}
	if call.Delivered() {
		t.Tried += calls
	}
	for _, attempt := range call.FailedAttempts {
		t := b.tallyOf(call, attempt.Provider)
		t.Tried += calls
		if !attempt.SiteFailed {
			t.FailedHere += calls
		}
		if attempt.Cost != nil {
			t.Cost = with(t.Cost, *attempt.Cost)
		} else if attempt.MayBeBilled {
			t.Uncosted += calls
		}
	}
}

// FoldTallies moves the log into the sums. Reports read both, so this changes no figure. One process does it at a time.
func FoldTallies(ctx context.Context, db *database.DB) error {
	return db.ORM(ctx).Exec(`
		WITH logged AS (DELETE FROM usage_log WHERE (SELECT pg_try_advisory_xact_lock(hashtext('usage_log'))) RETURNING *)
		INSERT INTO usage_sums AS old
		SELECT coalesce(account_id, ''), day, coalesce(key_id, ''), endpoint, provider, source,
			sum(calls), sum(failed), sum(costed), sum(charged), sum(refunded), sum(cost), sum(loss),
			sum(tried), sum(failed_here), sum(uncosted)
		FROM logged GROUP BY day, endpoint, provider, source, GROUPING SETS ((account_id, key_id), ())
		ON CONFLICT (` + tallyGroups + `) DO UPDATE SET (` + tallyFigures + `) = (
			old.calls + excluded.calls, old.failed + excluded.failed, old.costed + excluded.costed, old.charged + excluded.charged,
			old.refunded + excluded.refunded, old.cost + excluded.cost, old.loss + excluded.loss,
			old.tried + excluded.tried, old.failed_here + excluded.failed_here, old.uncosted + excluded.uncosted)`).Error
}

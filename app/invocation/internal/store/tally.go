package store

import (
	"context"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/ledger/money"
)

const (
	tallyGroups  = "account_id, day, key_id, endpoint, provider, source"
	tallyFigures = "calls, failed, costed, charged, refunded, cost, loss"
)

type tallyGroup struct{ AccountID, Day, KeyID, Endpoint, Provider, Source string }

// tally is a batch's change to the sums that reports read.
type tally struct {
	tallyGroup
	Calls, Failed, Costed         int
	Charged, Refunded, Cost, Loss money.Money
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

func (b *Batch) count(call *Call, calls int, with func(total, amount money.Money) money.Money) {
	group := tallyGroup{call.AccountID, Day(call.CreatedAt), call.KeyID, call.Endpoint, call.Provider, call.Source}
	t := b.tallies[group]
	if t == nil {
		t = &tally{tallyGroup: group}
		b.tallies[group] = t
	}
	t.Calls, t.Charged, t.Refunded, t.Loss = t.Calls+calls, with(t.Charged, call.Charged), with(t.Refunded, call.Refunded), with(t.Loss, call.Loss)
	if call.Billing == BillReleased {
		t.Failed += calls
	}
	if call.UpstreamCost != nil {
		t.Costed, t.Cost = t.Costed+calls, with(t.Cost, *call.UpstreamCost)
	}
}

// FoldTallies moves the log into the sums. Reports read both, so this changes no figure. One process does it at a time.
func FoldTallies(ctx context.Context, db *database.DB) error {
	return db.ORM(ctx).Exec(`
		WITH logged AS (DELETE FROM usage_log WHERE (SELECT pg_try_advisory_xact_lock(hashtext('usage_log'))) RETURNING *)
		INSERT INTO usage_sums AS old
		SELECT coalesce(account_id, ''), day, coalesce(key_id, ''), endpoint, provider, source,
			sum(calls), sum(failed), sum(costed), sum(charged), sum(refunded), sum(cost), sum(loss)
		FROM logged GROUP BY day, endpoint, provider, source, GROUPING SETS ((account_id, key_id), ())
		ON CONFLICT (` + tallyGroups + `) DO UPDATE SET (` + tallyFigures + `) = (
			old.calls + excluded.calls, old.failed + excluded.failed, old.costed + excluded.costed, old.charged + excluded.charged,
			old.refunded + excluded.refunded, old.cost + excluded.cost, old.loss + excluded.loss)`).Error
}

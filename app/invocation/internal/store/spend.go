package store

import (
	"context"
	"fmt"
	"time"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/ledger/money"
)

// Spend is a key's open holds plus charges in one period.
type Spend struct {
	KeyID   string
	Period  string
	Amount  money.Money
	touched bool
}

var upsertSpend = database.BulkInsert[Spend]("key_spend", "key_id, period, amount",
	"ON CONFLICT (key_id, period) DO UPDATE SET amount = excluded.amount")

type spendID struct{ keyID, period string }

// Add changes the total by an amount, which may be negative.
func (s *Spend) Add(amount money.Money) {
	if !amount.IsZero() {
		s.Amount, s.touched = s.Amount.Add(amount), true
	}
}

func (s *Spend) dirty() bool { return s.touched }

// Spend returns a key's counter for the UTC day of a moment: now for a new call, and its hold's for an existing one.
func (b *Batch) Spend(keyID string, moment time.Time) *Spend {
	return b.spend[spendID{keyID, Day(moment)}]
}

func (b *Batch) wantSpend(keyID string, moment time.Time) {
	day := Day(moment)
	b.spend[spendID{keyID, day}] = &Spend{KeyID: keyID, Period: day}
}

func (b *Batch) readSpend(tx *database.Tx) {
	var keyIDs, periods []string
	for id := range b.spend {
		keyIDs, periods = append(keyIDs, id.keyID), append(periods, id.period)
	}
	database.QueueRead(tx, func(spend *Spend) { b.spend[spendID{spend.KeyID, spend.Period}] = spend }, `
		SELECT spent.* FROM unnest($1::text[], $2::text[]) wanted (of_key, in_period),
			LATERAL (SELECT key_id, period, amount FROM key_spend WHERE key_id = of_key AND period = in_period LIMIT 1) spent`,
		keyIDs, periods)
}

// SpentToday returns a key's counter for the current UTC day.
func SpentToday(ctx context.Context, db *database.DB, keyID string) (money.Money, error) {
	var spend Spend
	err := db.ORM(ctx).Table("key_spend").
		Where("key_id = ? AND period = to_char(agentpay_now() AT TIME ZONE 'UTC', 'YYYY-MM-DD')", keyID).Find(&spend).Error
	if err != nil {
		return money.Zero, fmt.Errorf("read today's spend of %s: %w", keyID, err)
	}
	return spend.Amount, nil
}

package store

import (
	"time"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/ledger/money"
)

// Usage is an account's counters behind the account-wide limits. A batch moves the two windows up to its own time.
type Usage struct {
	ID              string      `json:"id"`
	OpenCalls       int         `json:"open_calls"`
	OpenInputBytes  int64       `json:"open_input_bytes"`
	UnchargedMinute time.Time   `json:"uncharged_minute"`
	UnchargedCalls  int         `json:"uncharged_calls"`
	LossDay         time.Time   `json:"loss_day"`
	Loss            money.Money `json:"loss"`
	touched         bool
}

// Open counts a new call. A free one counts as uncharged at once, so that a burst cannot outrun the limit.
func (u *Usage) Open(call *Call) {
	u.OpenCalls++
	u.OpenInputBytes += call.InputBytes
	if call.Reserved.IsZero() {
		u.UnchargedCalls++
	}
	u.touched = true
}

// Close counts a finished call.
func (u *Usage) Close(call *Call) {
	u.OpenCalls--
	u.OpenInputBytes -= call.InputBytes
	u.Loss = u.Loss.Add(call.Loss)
	if call.Charged.IsZero() && call.Reserved.IsPositive() {
		u.UnchargedCalls++
	}
	u.touched = true
}

func (u *Usage) dirty() bool { return u.touched }

// Usage returns a locked account's counters.
func (b *Batch) Usage(accountID string) *Usage { return b.usage[accountID] }

func (b *Batch) readUsage(tx *database.Tx, accountIDs []string) {
	database.QueueRead(tx, func(usage *Usage) {
		if minute := b.Now().Truncate(time.Minute); !usage.UnchargedMinute.Equal(minute) {
			usage.UnchargedMinute, usage.UnchargedCalls = minute, 0
		}
		if day := b.Now().Truncate(24 * time.Hour); !usage.LossDay.Equal(day) {
			usage.LossDay, usage.Loss = day, money.Zero
		}
		b.usage[usage.ID] = usage
	}, `SELECT id, open_calls, open_input_bytes, uncharged_minute, uncharged_calls, loss_day, loss
		FROM accounts WHERE id = ANY($1::text[])`, accountIDs)
}

func (b *Batch) writeUsage(tx *database.Tx) {
	database.QueueRows(tx, `
		UPDATE accounts SET open_calls = new.open_calls, open_input_bytes = new.open_input_bytes,
			uncharged_minute = new.uncharged_minute, uncharged_calls = new.uncharged_calls, loss_day = new.loss_day, loss = new.loss
		FROM json_populate_recordset(NULL::accounts, $1) new WHERE accounts.id = new.id`, changed(b.usage))
}

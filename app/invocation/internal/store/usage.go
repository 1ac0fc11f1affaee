package store

import (
	"time"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/ledger/money"
)

// Usage is an account's counters behind the account-wide limits. A batch moves the two windows up to its own time.
type Usage struct {
	ID              string
	OpenCalls       int
	OpenInputBytes  int64
	UnchargedMinute time.Time
	UnchargedCalls  int
	LossDay         time.Time
	Loss            money.Money
	touched         bool
}

// CappedByOperator is the CappedBy of a call that the operator let go free.
const CappedByOperator = "operator"

const usageColumns = "open_calls, open_input_bytes, uncharged_minute, uncharged_calls, loss_day, loss"

var updateUsage = database.BulkUpdate[Usage]("accounts", "id", usageColumns)

// Open counts a new call. A free one counts as uncharged at once, so that a burst cannot outrun the limit.
func (u *Usage) Open(call *Call) {
	u.OpenCalls++
	u.OpenInputBytes += call.InputBytes
	if call.Reserved.IsZero() {
		u.UnchargedCalls++
	}
	u.touched = true
}

// CountUncharged counts a free call that has no row.
func (u *Usage) CountUncharged() {
	u.UnchargedCalls++
	u.touched = true
}

// Close counts a finished call.
func (u *Usage) Close(call *Call) {
	u.OpenCalls--
	u.OpenInputBytes -= call.InputBytes
	u.touched = true
	if call.CappedBy == CappedByOperator { // The operator's own decision never counts against the account.
		return
	}
	if call.Source == SourceWallet { // Losses by x402 have their own cap, and never stop a wallet.
		u.Loss = u.Loss.Add(call.Loss)
	}
	if call.Charged.IsZero() && call.Reserved.IsPositive() {
		u.UnchargedCalls++
	}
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
	}, `SELECT id, `+usageColumns+` FROM accounts WHERE id = ANY($1::text[])`, accountIDs)
}

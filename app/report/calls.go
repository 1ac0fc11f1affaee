package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger/money"
)

const (
	// PageSize is the length of every list.
	PageSize = 50
	// One page looks through at most this many calls for those that match, and then offers to go on.
	readAtOnce, readsMax = 2 * PageSize, 25

	// clockSlack allows for a process whose clock is ahead of the database's.
	clockSlack = 500 * time.Millisecond

	callColumns = `id, account_id, key_id, wallet_id, endpoint, provider, status, error_code, billing, source, reserved, charged, refunded,
		idempotency_key, request_id, created_at`
)

var endOfTime = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// Statuses are what a list of calls can be narrowed to.
var Statuses = []string{"succeeded", "failed", "timed_out", "open", "authorized", "running", "unknown", "manual_review", "released"}

// billings are the Statuses that speak of a call's money.
var billings = map[string]string{"open": "authorized", "released": "released"}

// Call is a line in a list of calls.
type Call struct {
	ID             string      `json:"id"`
	AccountID      string      `json:"account_id"`
	KeyID          string      `json:"key_id"`
	WalletID       string      `json:"wallet_id"`
	Endpoint       string      `json:"endpoint"`
	Provider       string      `json:"-"`
	Status         string      `json:"status"`
	ErrorCode      string      `json:"error_code,omitzero"`
	Billing        string      `json:"billing_status"`
	Source         string      `json:"source"`
	Reserved       money.Money `json:"reserved_amount"`
	Charged        money.Money `json:"charged_amount"`
	Refunded       money.Money `json:"refunded_amount"`
	IdempotencyKey string      `json:"idempotency_key"`
	RequestID      string      `json:"request_id"`
	CreatedAt      time.Time   `json:"created_at"`
	KeyName        string      `json:"key_name"`
	AccountName    string      `json:"account_name"`
}

// Filter picks calls. With no AccountID it picks among all accounts'. Status "open" is any call that
// still holds money, and "released" any that ended uncharged.
type Filter struct {
	AccountID, WalletID, KeyID, Endpoint, Provider, Source, Status string
	// Since is inclusive and Until is not. Either may be zero.
	Since, Until time.Time
}

func (f Filter) matches(call Call) bool {
	same := func(wanted, got string) bool { return wanted == "" || wanted == got }
	return same(f.AccountID, call.AccountID) && same(f.KeyID, call.KeyID) && same(f.Endpoint, call.Endpoint) && same(f.Provider, call.Provider) &&
		same(f.WalletID, call.WalletID) && same(f.Source, call.Source) && (same(f.Status, call.Status) || billings[f.Status] == call.Billing) &&
		!call.CreatedAt.Before(f.Since) && (f.Until.IsZero() || call.CreatedAt.Before(f.Until))
}

// Calls returns a page, newest first, after the call that before names if any. Next is the before of the following
// page, and is empty at the end.
func (r Reports) Calls(ctx context.Context, filter Filter, before string) (page []Call, next string, err error) {
	if filter.Status != "" && !slices.Contains(Statuses, filter.Status) {
		return nil, "", refusal.Invalid("status", "must be one of %v", Statuses)
	}
	var last Call
	if before != "" {
		if err := r.DB.ORM(ctx).Raw(`SELECT id, created_at FROM invocations WHERE id = ?`, before).Scan(&last).Error; err != nil || last.ID == "" {
			return nil, "", cmp.Or[error](err, refusal.Invalid("before", "must be the id of a call"))
		}
	}
	for range readsMax {
		read, err := readCalls(r.DB.ORM(ctx), filter, last, readAtOnce)
		if err != nil {
			return nil, "", err
		}
		for _, last = range read {
			if filter.matches(last) {
				page = append(page, last)
			}
		}
		if len(page) > PageSize {
			return page[:PageSize], page[PageSize-1].ID, nil
		}
		if len(read) < readAtOnce || last.CreatedAt.Before(filter.Since) {
			return page, "", nil
		}
	}
	return page, last.ID, nil
}

// readCalls walks the index that narrows the filter most, from just after one call. The rest is for matches.
func readCalls(orm *gorm.DB, f Filter, after Call, limit int) (calls []Call, err error) {
	values := map[string]any{
		"account": f.AccountID, "key": f.KeyID, "endpoint": f.Endpoint, "since": f.Since, "limit": limit,
		"at": after.CreatedAt, "id": after.ID,
	}
	if after.ID == "" {
		values["at"] = cmp.Or(f.Until, endOfTime)
	}
	const newest = ` ORDER BY created_at DESC, id DESC LIMIT @limit`
	walk := func(condition string) string {
		return `SELECT ` + callColumns + ` FROM invocations WHERE ` + condition +
			` AND created_at >= @since AND created_at <= @at AND (created_at < @at OR id < @id)` + newest
	}
	var query string
	switch {
	case slices.Contains([]string{"open", "authorized", "running", "unknown"}, f.Status):
		query = walk(`finished_at IS NULL AND @account IN ('', account_id)`)
	case f.AccountID == "":
		// Ids are in order of time too, by this machine's clock.
		values["id"] = cmp.Or(after.ID, "inv_g")
		query = `SELECT ` + callColumns + ` FROM invocations WHERE id < @id ORDER BY id DESC LIMIT @limit`
		if after.ID == "" && !f.Until.IsZero() && f.Until.Before(time.Now()) {
			values["id"] = ids.At("inv", f.Until.Add(clockSlack))
		}
	case f.Status != "" && f.Status != "succeeded":
		query = walk(`account_id = @account AND error_code <> ''`)
	case f.KeyID != "":
		query = walk(`key_id = @key`)
	case f.Endpoint != "":
		query = walk(`account_id = @account AND endpoint = @endpoint`)
	default:
		query = `WITH RECURSIVE used (name) AS (
				SELECT min(endpoint) FROM invocations WHERE account_id = @account UNION ALL
				SELECT (SELECT min(endpoint) FROM invocations WHERE account_id = @account AND endpoint > name) FROM used WHERE name IS NOT NULL)
			SELECT latest.* FROM used, LATERAL (` + walk(`account_id = @account AND endpoint = used.name`) + `) latest` + newest
	}
	err = orm.Raw(`SELECT found.*, (SELECT name FROM agent_keys WHERE id = key_id) AS key_name,
		(SELECT name FROM accounts WHERE id = account_id) AS account_name FROM (`+query+`) found`, values).Scan(&calls).Error
	if err != nil {
		return nil, fmt.Errorf("list calls: %w", err)
	}
	return calls, nil
}

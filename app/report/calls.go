package report

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/agentpay/agentpay/internal/database"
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

	// A result that waits for its payment is kept back, and so is its verdict.
	callColumns = `id, account_id, key_id, wallet_id, endpoint, provider, status, error_code, billing, source, reserved,
		charged, refunded, idempotency_key, request_id, created_at, finished_at, failed_attempts,
		bill IS NOT NULL AS has_bill, CASE status WHEN 'succeeded' THEN verdict ELSE '' END AS verdict`
)

var endOfTime = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// Call is a line in a list of calls.
type Call struct {
	ID             string      `json:"id"`
	AccountID      string      `json:"account_id"`
	KeyID          string      `json:"key_id"`
	WalletID       string      `json:"wallet_id"`
	Endpoint       string      `json:"endpoint"`
	Provider       string      `json:"-"`
	Status         string      `json:"status"`
	Verdict        string      `json:"verdict,omitzero"`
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

	// These are what a Filter needs besides.
	FinishedAt     *time.Time      `json:"-"`
	KeyAncestors   []string        `json:"-" gorm:"serializer:json"`
	FailedAttempts []FailedAttempt `json:"-" gorm:"serializer:json"`
	HasBill        bool            `json:"-"`
}

// FailedAttempt is how a call fared on a provider that did not serve it. It is for operators alone.
type FailedAttempt struct {
	Provider string `json:"provider"`
	Code     string `json:"code"`
	Cause    string `json:"cause"`
	// SiteFailed means that the fault lay with a site that the caller named, and not with the provider.
	SiteFailed bool `json:"site_failed,omitzero"`
}

// Calls returns a page, newest first, after the call that before names if any. Next is the before of the following
// page, and is empty at the end.
func (r Reports) Calls(ctx context.Context, filter Filter, before string) (page []Call, next string, err error) {
	if filter, err = filter.checked(); err != nil {
		return nil, "", err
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

// ExportCalls passes on every call that a filter picks, newest first, from one snapshot.
func (r Reports) ExportCalls(ctx context.Context, filter Filter, each func(Call) error) error {
	filter, err := filter.checked()
	if err != nil {
		return err
	}
	return r.DB.Snapshot(ctx, func(ctx context.Context, tx *database.Tx) error {
		_, err := walkCalls(tx.ORM(ctx), filter, math.MaxInt, each)
		return err
	})
}

// walkCalls passes on the calls that a filter picks, and reports whether it came to their end before it had looked
// at lookedAtMax.
func walkCalls(orm *gorm.DB, filter Filter, lookedAtMax int, each func(Call) error) (whole bool, err error) {
	var last Call
	for left := lookedAtMax; left > 0; left -= exportedAtOnce {
		limit := min(left, exportedAtOnce)
		chunk, err := readCalls(orm, filter, last, limit)
		if err != nil {
			return false, err
		}
		for _, last = range chunk {
			if !filter.matches(last) {
				continue
			}
			if err := each(last); err != nil {
				return false, err
			}
		}
		if len(chunk) < limit || last.CreatedAt.Before(filter.Since) {
			return true, nil
		}
	}
	return false, nil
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
	const within = ` AND created_at >= @since AND created_at <= @at AND (created_at < @at OR invocations.id < @id)`
	walk := func(condition string) string {
		return `SELECT ` + callColumns + ` FROM invocations WHERE ` + condition + within + newest
	}
	var query string
	switch {
	case slices.Contains([]string{"open", "authorized", "running", "unknown"}, f.Status):
		query = walk(`finished_at IS NULL AND @account IN ('', account_id)`)
	case f.AccountID == "":
		// Ids are in order of time too, by this machine's clock.
		values["id"] = cmp.Or(after.ID, "inv_g")
		condition := `id < @id`
		if f.FailedOn != "" {
			condition += ` AND failed_attempts IS NOT NULL`
		}
		query = `SELECT ` + callColumns + ` FROM invocations WHERE ` + condition + ` ORDER BY id DESC LIMIT @limit`
		if after.ID == "" && !f.Until.IsZero() && f.Until.Before(time.Now()) {
			values["id"] = ids.At("inv", f.Until.Add(clockSlack))
		}
	case f.Status != "" && f.Status != "succeeded" && !slices.Contains(verdicts, f.Status):
		query = walk(`account_id = @account AND error_code <> ''`)
	case f.KeyID != "":
		// A key may have had a child for every run, so only those with the newest calls are walked.
		query = `SELECT latest.* FROM (
				SELECT line.id AS of_key FROM ` + keyAndBelow + ` line, LATERAL (
					SELECT created_at, id FROM invocations WHERE key_id = line.id` + within + ` ORDER BY created_at DESC LIMIT 1) last
				ORDER BY last.created_at DESC, last.id DESC LIMIT @limit
			) busiest, LATERAL (` + walk(`key_id = of_key`) + `) latest` + newest
	case f.Endpoint != "":
		query = walk(`account_id = @account AND endpoint = @endpoint`)
	default:
		query = `WITH RECURSIVE used (name) AS (
				SELECT min(endpoint) FROM invocations WHERE account_id = @account UNION ALL
				SELECT (SELECT min(endpoint) FROM invocations WHERE account_id = @account AND endpoint > name) FROM used WHERE name IS NOT NULL)
			SELECT latest.* FROM used, LATERAL (` + walk(`account_id = @account AND endpoint = used.name`) + `) latest` + newest
	}
	err = orm.Raw(`SELECT found.*, (SELECT name FROM agent_keys WHERE id = key_id) AS key_name,
		(SELECT ancestors FROM agent_keys WHERE id = key_id) AS key_ancestors,
		(SELECT name FROM accounts WHERE id = account_id) AS account_name FROM (`+query+`) found`, values).Scan(&calls).Error
	if err != nil {
		return nil, fmt.Errorf("list calls: %w", err)
	}
	return calls, nil
}

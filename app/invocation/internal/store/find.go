package store

import (
	"context"
	"fmt"

	"github.com/agentpay/agentpay/internal/database"
)

// Find returns a call by id, or nil.
func Find(ctx context.Context, db *database.DB, id string) (*Call, error) {
	return find(ctx, db, "id = ?", id)
}

// FindRequest returns the call that a request made, or nil.
func FindRequest(ctx context.Context, db *database.DB, request Request) (*Call, error) {
	return find(ctx, db, "scope = ? AND idempotency_key = ?", request.Scope, request.IdempotencyKey)
}

func find(ctx context.Context, db *database.DB, condition string, values ...any) (*Call, error) {
	var calls []*Call
	if err := database.Retry(ctx, func() error { return db.ORM(ctx).Where(condition, values...).Find(&calls).Error }); err != nil {
		return nil, fmt.Errorf("read the invocation of %v: %w", values[0], err)
	}
	if len(calls) == 0 {
		return nil, nil
	}
	return calls[0], nil
}

// OpenInputBytes returns the size of the inputs of an account's unfinished calls.
func OpenInputBytes(ctx context.Context, db *database.DB, accountID string) (size int64, err error) {
	err = db.ORM(ctx).Raw(`SELECT open_input_bytes FROM accounts WHERE id = ?`, accountID).Scan(&size).Error
	if err != nil {
		return 0, fmt.Errorf("read the queued input of %s: %w", accountID, err)
	}
	return size, nil
}

// FindEnded returns those of some calls that have ended or are in review.
func FindEnded(ctx context.Context, db *database.DB, callIDs []string) (ended []string, err error) {
	if len(callIDs) == 0 {
		return nil, nil
	}
	err = db.Transact(ctx, func(_ context.Context, tx *database.Tx) error {
		database.QueueRead(tx, func(call *Ref) { ended = append(ended, call.ID) },
			`SELECT id FROM invocations WHERE id = ANY($1::text[]) AND (finished_at IS NOT NULL OR status = 'manual_review')`, callIDs)
		return nil
	})
	return ended, err
}

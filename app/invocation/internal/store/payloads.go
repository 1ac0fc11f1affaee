package store

import (
	"context"
	"fmt"
	"time"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
)

const (
	// batchPayloadBytesMax keeps large bodies out of the shared commit: one of 4 MiB stalls it for 130 ms.
	batchPayloadBytesMax = 64 << 10
	prunedAtOnceMax      = 1000
)

// Payload is an input or a result.
type Payload struct {
	ID        string
	Body      []byte
	CreatedAt time.Time
}

var insertPayloads = database.BulkInsert[Payload]("payloads", "id, body, created_at", "")

// NewPayload gives a body its id. Call Stage before the step that refers to it.
func NewPayload(body []byte) Payload { return Payload{ID: ids.New("pld"), Body: body} }

// InBatch reports whether the payload is written by its step's batch.
func (p Payload) InBatch() bool { return p.ID != "" && len(p.Body) <= batchPayloadBytesMax }

// BatchBytes is how much the payload adds to its step's batch.
func (p Payload) BatchBytes() int {
	if p.InBatch() {
		return len(p.Body)
	}
	return 0
}

// Stage stores a payload that is too large for a batch. It may be repeated.
func (p Payload) Stage(ctx context.Context, db *database.DB) error {
	if len(p.Body) <= batchPayloadBytesMax {
		return nil
	}
	return database.Retry(ctx, func() error {
		return db.Transact(ctx, func(_ context.Context, tx *database.Tx) error {
			tx.Queue(`INSERT INTO payloads VALUES ($1, $2, agentpay_now()) ON CONFLICT DO NOTHING`, p.ID, p.Body)
			return nil
		})
	})
}

// Unstage removes a staged payload that its step did not use. If that fails, retention removes it later.
func (p Payload) Unstage(ctx context.Context, db *database.DB) {
	if len(p.Body) > batchPayloadBytesMax {
		db.ORM(ctx).Exec(`DELETE FROM payloads WHERE id = ?`, p.ID)
	}
}

// ReadPayload returns a body, or nil once it is older than retention, whether or not it has been pruned yet.
func ReadPayload(ctx context.Context, db *database.DB, id string, retention time.Duration) ([]byte, error) {
	var payload Payload
	err := database.Retry(ctx, func() error {
		return db.ORM(ctx).Where("id = ? AND created_at > agentpay_now() - ?::interval", id, retention).Find(&payload).Error
	})
	if err != nil {
		return nil, fmt.Errorf("read payload %s: %w", id, err)
	}
	return payload.Body, nil
}

// PrunePayloads deletes some payloads older than retention, and reports whether there may be more.
// Ids sort by age, so it looks only at the front of the primary key.
func PrunePayloads(ctx context.Context, db *database.DB, retention time.Duration) (more bool, err error) {
	pruned := db.ORM(ctx).Exec(`
		DELETE FROM payloads WHERE id = ANY(ARRAY(
			SELECT id FROM (SELECT id, created_at FROM payloads ORDER BY id LIMIT ?) oldest
			WHERE created_at <= (SELECT agentpay_now() - ?::interval)))`, prunedAtOnceMax, retention)
	if pruned.Error != nil {
		return false, fmt.Errorf("prune payloads: %w", pruned.Error)
	}
	return pruned.RowsAffected == prunedAtOnceMax, nil
}

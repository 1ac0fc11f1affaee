package store

import (
	"context"
	"fmt"

	"github.com/agentpay/agentpay/internal/database"
)

// callNumber is a call's place among its key's calls, from 1 and without gaps.
type callNumber struct {
	KeyID        string
	Number       int64
	InvocationID string
}

var insertNumbers = database.BulkInsert[callNumber]("call_numbers", "key_id, number, invocation_id", "")

// numbering gives a batch's new calls their numbers. The account's lock keeps two batches from giving the same one.
type numbering struct {
	last  map[string]int64
	added []*callNumber
}

func (n *numbering) add(call *Call) {
	n.last[call.KeyID]++
	n.added = append(n.added, &callNumber{KeyID: call.KeyID, Number: n.last[call.KeyID], InvocationID: call.ID})
}

func (b *Batch) readLastNumbers(tx *database.Tx, needs []Needs) {
	b.numbering.last = map[string]int64{}
	keys := set{}
	for _, need := range needs {
		if need.Caller != nil {
			keys[need.Caller.KeyID] = true
		}
	}
	if len(keys) == 0 {
		return
	}
	database.QueueRead(tx, func(last *callNumber) { b.numbering.last[last.KeyID] = last.Number }, `
		SELECT last.* FROM unnest($1::text[]) wanted (of_key),
			LATERAL (SELECT key_id, number FROM call_numbers WHERE key_id = of_key ORDER BY number DESC LIMIT 1) last`,
		keys.list())
}

// ListByKey returns a page of a key's calls, newest first, and how many there are in all. It reads only that page.
func ListByKey(ctx context.Context, db *database.DB, keyID string, offset, limit int) ([]*Call, int64, error) {
	var calls []*Call
	var total int64
	// Transact is used for its planner settings, which keep both reads on their indexes.
	err := db.Transact(ctx, func(ctx context.Context, tx *database.Tx) error {
		database.QueueRead(tx, func(last *callNumber) { total = last.Number },
			`SELECT number FROM call_numbers WHERE key_id = $1 ORDER BY number DESC LIMIT 1`, keyID)
		if err := tx.Flush(ctx); err != nil {
			return err
		}
		database.QueueRead(tx, func(call *Call) { calls = append(calls, call) }, `
			SELECT call.* FROM (
				SELECT number, invocation_id FROM call_numbers WHERE key_id = $1 AND number <= $2
				ORDER BY number DESC LIMIT $3) page,
				LATERAL (SELECT `+callColumns+` FROM invocations WHERE id = invocation_id LIMIT 1) call
			ORDER BY number DESC`, keyID, total-int64(offset), limit)
		return nil
	})
	if err != nil {
		return nil, 0, fmt.Errorf("list the invocations of %s: %w", keyID, err)
	}
	return calls, total, nil
}

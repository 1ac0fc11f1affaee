package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/agentpay/agentpay/internal/database"
)

// joinTimeMax is how long after its end a call that nobody received is kept for a retry.
const joinTimeMax = 10 * time.Minute

// Awaited says which request waits for a call that has no idempotency key. The row goes once the answer is sent.
type Awaited struct {
	InvocationID, KeyID, RequestHash, RequestID string
	// Process holds the request, and is empty once the caller has gone.
	Process string
	touched bool
}

func (a *Awaited) dirty() bool { return a.touched }

var upsertAwaited = database.BulkInsert[Awaited]("awaited_calls",
	"invocation_id, key_id, request_hash, request_id, process",
	"ON CONFLICT (invocation_id) DO UPDATE SET request_id = excluded.request_id, process = excluded.process")

// Twin is an awaited call that the same key made with the same request.
type Twin struct {
	CallID string
	// Holder is the process that holds the call's caller, and HolderBeatAt is its last heartbeat.
	Holder       string
	HolderBeatAt time.Time
	// CallerGone means that the caller has left, or that its holder is dead.
	CallerGone bool
}

type twinsID struct{ keyID, requestHash string }

type awaiting struct {
	byCall map[string]*Awaited
	twins  map[twinsID][]Twin
}

// AwaitedBy returns the id of the latest request that waited for a call, if a step asked for it.
func (b *Batch) AwaitedBy(callID string) string {
	if awaited := b.awaiting.byCall[callID]; awaited != nil {
		return awaited.RequestID
	}
	return ""
}

// Await records that a request in a process waits for a call.
func (b *Batch) Await(call *Call, requestID, process string) {
	b.awaiting.byCall[call.ID] = &Awaited{
		InvocationID: call.ID, KeyID: call.KeyID, RequestHash: call.RequestHash,
		RequestID: requestID, Process: process, touched: true,
	}
}

// Twins lists the twins that a step asked for, less those that an earlier step has joined or released.
func (b *Batch) Twins(keyID, requestHash string) []Twin {
	return slices.DeleteFunc(slices.Clone(b.awaiting.twins[twinsID{keyID, requestHash}]), func(twin Twin) bool {
		awaited := b.awaiting.byCall[twin.CallID]
		return awaited != nil && awaited.touched || b.calls[twin.CallID].Billing == BillReleased
	})
}

func (b *Batch) readAwaited(tx *database.Tx, needs []Needs) {
	b.awaiting = awaiting{byCall: map[string]*Awaited{}, twins: map[twinsID][]Twin{}}
	var callIDs []string
	for _, need := range needs {
		if need.Awaited {
			callIDs = append(callIDs, need.CallID)
		}
	}
	if len(callIDs) > 0 {
		database.QueueRead(tx, func(awaited *Awaited) { b.awaiting.byCall[awaited.InvocationID] = awaited },
			`SELECT * FROM awaited_calls WHERE invocation_id = ANY($1::text[])`, callIDs)
	}
}

// The query goes by holder, so that it never walks the many identical calls whose callers are still there.
const twinsQuery = `
	WITH holders AS MATERIALIZED (
		SELECT '' AS holder, 'epoch'::timestamptz AS holder_beat_at, true AS caller_gone
		UNION ALL
		SELECT process, beat_at,
			process <> $5 AND (beat_at <= (SELECT agentpay_now() - $6::interval) OR NOT process_connected(process))
		FROM heartbeats)
	SELECT holders.*, twin.*
	FROM unnest($1::text[], $2::text[], $3::bigint[], $4::boolean[]) wanted (of_key, with_hash, most, live), holders,
		LATERAL (
			SELECT call.* FROM awaited_calls awaited,
				LATERAL (SELECT ` + callColumns + ` FROM invocations WHERE id = invocation_id LIMIT 1) call
			WHERE (caller_gone OR live) AND process = holder
				AND awaited.key_id = of_key AND awaited.request_hash = with_hash
				AND billing <> 'released'
				AND (finished_at IS NULL OR finished_at > (SELECT agentpay_now() - $7::interval))
			ORDER BY invocation_id LIMIT most) twin`

func (b *Batch) readTwins(tx *database.Tx, needs []Needs, options Options) {
	askers, live := map[twinsID]int64{}, map[twinsID]bool{}
	for _, need := range needs {
		if need.TwinsOf != "" {
			id := twinsID{need.Caller.KeyID, need.TwinsOf}
			askers[id]++
			live[id] = live[id] || need.LiveTwins
		}
	}
	if len(askers) == 0 {
		return
	}
	var keyIDs, hashes []string
	var most []int64
	var withLive []bool
	for id, count := range askers {
		keyIDs, hashes = append(keyIDs, id.keyID), append(hashes, id.requestHash)
		most, withLive = append(most, count), append(withLive, live[id])
	}
	type row struct {
		Call
		Twin
	}
	database.QueueRead(tx, func(found *row) {
		b.keep(&found.Call)
		found.CallID = found.ID
		id := twinsID{found.KeyID, found.RequestHash}
		b.awaiting.twins[id] = append(b.awaiting.twins[id], found.Twin)
	}, twinsQuery, keyIDs, hashes, most, withLive, options.Process, options.SilenceMax, joinTimeMax)
}

// Departure is the end of a request that waited for a call.
type Departure struct {
	CallID, RequestID string
	// Answered is false if the request ended without its answer.
	Answered bool
}

// WriteDepartures forgets the calls that were answered, and leaves the others to a retry.
// It spares a call that another request has joined since.
func WriteDepartures(ctx context.Context, db *database.DB, departures []Departure) error {
	var callIDs, requestIDs []string
	var answered []bool
	for _, each := range departures {
		callIDs, requestIDs = append(callIDs, each.CallID), append(requestIDs, each.RequestID)
		answered = append(answered, each.Answered)
	}
	err := database.Retry(ctx, func() error {
		return db.Transact(ctx, func(_ context.Context, tx *database.Tx) error {
			tx.Queue(`
				WITH departed AS (
					SELECT * FROM unnest($1::text[], $2::text[], $3::boolean[]) given (call_id, request, answered)
				), forgotten AS (
					DELETE FROM awaited_calls USING departed
					WHERE invocation_id = call_id AND request_id = request AND answered)
				UPDATE awaited_calls SET process = '' FROM departed
				WHERE invocation_id = call_id AND request_id = request AND NOT answered`, callIDs, requestIDs, answered)
			return nil
		})
	})
	if err != nil {
		return fmt.Errorf("record which callers have had their answers: %w", err)
	}
	return nil
}

// PruneAwaited forgets the calls that no retry may join any more.
func PruneAwaited(ctx context.Context, db *database.DB) error {
	return db.ORM(ctx).Exec(`DELETE FROM awaited_calls
		WHERE (SELECT finished_at FROM invocations WHERE id = invocation_id) <= (SELECT agentpay_now() - ?::interval)`,
		joinTimeMax).Error
}

package store

import (
	"context"
	"fmt"
	"time"

	"gorm.io/gorm"

	"github.com/agentpay/agentpay/internal/database"
)

// sweptAtOnceMax bounds each kind of trouble that one sweep takes on.
const sweptAtOnceMax = 2000

// Stray is a call that a sweep found, with the attempt that it had then.
type Stray struct {
	Ref
	Attempt string
	// OwnerAlive is set only for an abandoned call.
	OwnerAlive bool
}

// Strays are the open calls that nobody else is going to move on.
type Strays struct {
	// Doomed calls are queued and past their deadline, or queued under a revoked key.
	Doomed []Stray
	// Abandoned calls are running or have a job, and are past their deadline or owned by a process that has gone silent.
	Abandoned []Stray
	// Unwoken calls are queued and may have lost their task, are first in a provider's line, or are due a poll.
	Unwoken []Stray
	// Providers are not strays. A sweep reads their health on its way.
	Providers []*Slots
}

// Patience is how long a sweep waits before it takes silence for loss.
type Patience struct{ ForTask, ForHeartbeat time.Duration }

// FindStrays reads the open calls in need of a sweep. Self is the sweeping process, which knows that it is alive.
func FindStrays(ctx context.Context, db *database.DB, self string, patience Patience) (strays Strays, err error) {
	// Transact is used for its planner settings: these queries must walk the index of open calls and no other.
	err = db.Transact(ctx, func(_ context.Context, tx *database.Tx) error {
		database.QueueRead(tx, appendTo(&strays.Doomed), `
			SELECT id, account_id FROM invocations WHERE finished_at IS NULL AND status = 'authorized'
				AND (deadline_at <= (SELECT agentpay_now()) OR (SELECT status FROM agent_keys WHERE id = key_id) = 'revoked')
			ORDER BY created_at LIMIT $1`, sweptAtOnceMax)
		database.QueueRead(tx, appendTo(&strays.Abandoned), `
			SELECT id, account_id, attempt, owner_alive FROM invocations, LATERAL (SELECT owner = $2 OR owner IN (
				SELECT process FROM heartbeats WHERE beat_at > agentpay_now() - $3::interval) AS owner_alive) heard
			WHERE finished_at IS NULL AND (status = 'running' OR job <> '')
				AND (deadline_at <= (SELECT agentpay_now()) OR attempt <> '' AND NOT owner_alive)
			ORDER BY created_at LIMIT $1`, sweptAtOnceMax, self, patience.ForHeartbeat)
		database.QueueRead(tx, appendTo(&strays.Unwoken), `
			SELECT id, account_id FROM invocations WHERE finished_at IS NULL AND (
				status = 'authorized' AND NOT waiting AND queued_at <= (SELECT agentpay_now() - $2::interval)
				OR job <> '' AND attempt = '' AND queued_at <= (SELECT agentpay_now()))
			ORDER BY created_at LIMIT $1`, sweptAtOnceMax, patience.ForTask)
		database.QueueRead(tx, appendTo(&strays.Unwoken), `
			SELECT first.* FROM provider_slots slots, LATERAL (
				SELECT id, account_id FROM invocations WHERE waiting AND provider = slots.provider ORDER BY turn, id LIMIT 1) first`)
		database.QueueRead(tx, func(slots *Slots) { strays.Providers = append(strays.Providers, slots) }, `SELECT * FROM provider_slots`)
		return nil
	})
	if err != nil {
		return Strays{}, fmt.Errorf("find stray calls: %w", err)
	}
	return strays, nil
}

func appendTo(strays *[]Stray) func(*Stray) {
	return func(stray *Stray) { *strays = append(*strays, *stray) }
}

// FindQueued returns up to limit of the calls of a key, and of those below it, that have not started.
func FindQueued(ctx context.Context, db *database.DB, keyID string, limit int) (queued []Stray, err error) {
	err = db.ORM(ctx).Table("invocations").Select("id", "account_id").
		Where(`finished_at IS NULL AND status = ? AND (SELECT id = ? OR ancestors @> to_jsonb(?::text) FROM agent_keys WHERE id = key_id)`, Authorized, keyID, keyID).
		Limit(limit).Find(&queued).Error
	if err != nil {
		return nil, fmt.Errorf("find the queued calls of %s: %w", keyID, err)
	}
	return queued, nil
}

// FindOverdue returns some of the calls that are past their deadline, and have neither a job nor a result.
func FindOverdue(ctx context.Context, db *database.DB) (overdue []Stray, err error) {
	err = db.ORM(ctx).Table("invocations").Select("id", "account_id").
		Where(`finished_at IS NULL AND status IN ? AND job = '' AND deadline_at <= (SELECT agentpay_now())`, []Status{Authorized, Running}).
		Limit(sweptAtOnceMax).Find(&overdue).Error
	if err != nil {
		return nil, fmt.Errorf("find the overdue calls: %w", err)
	}
	return overdue, nil
}

// FindQueuedAmong returns those of some calls that wait for a worker.
func FindQueuedAmong(ctx context.Context, db *database.DB, callIDs []string) (queued []Ref, err error) {
	err = db.Transact(ctx, func(_ context.Context, tx *database.Tx) error {
		database.QueueRead(tx, func(call *Ref) { queued = append(queued, *call) }, `
			SELECT id, account_id FROM invocations WHERE id = ANY($1::text[]) AND status = 'authorized'
				AND mode = 'queued' AND queued_at <= (SELECT agentpay_now()) ORDER BY turn, id LIMIT $2`,
			callIDs, lineReadMax)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("find the queued calls that requests wait for: %w", err)
	}
	return queued, nil
}

// Beat records that a process is alive and returns the time. It forgets those that have been silent for a day.
func Beat(ctx context.Context, presence *database.Presence, process string) (now time.Time, err error) {
	err = presence.Use(ctx, func(orm *gorm.DB) error {
		return orm.Raw(`
			WITH forgotten AS (DELETE FROM heartbeats WHERE process <> @process AND beat_at < agentpay_now() - interval '1 day')
			INSERT INTO heartbeats VALUES (@process, agentpay_now())
			ON CONFLICT (process) DO UPDATE SET beat_at = excluded.beat_at RETURNING beat_at`,
			map[string]any{"process": process}).Scan(&now).Error
	})
	return now, err
}

// Retire tells the others that a process has stopped, so that they need not wait out its silence.
// Any caller that it still held has gone with it.
func Retire(ctx context.Context, db *database.DB, process string) error {
	return db.ORM(ctx).Exec(`
		WITH dropped AS (UPDATE awaited_calls SET process = '' WHERE process = @process)
		DELETE FROM heartbeats WHERE process = @process`, map[string]any{"process": process}).Error
}

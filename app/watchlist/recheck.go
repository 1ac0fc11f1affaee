package watchlist

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentpay/agentpay/app/internal/outbox"
	"github.com/agentpay/agentpay/capabilities/threat"
	"github.com/agentpay/agentpay/internal/database"
)

const (
	// statusChanged is the type of a watchlist's events.
	statusChanged = "watchlist.status_changed"

	recheckEvery = 24 * time.Hour
	// claimLife is how long the item of a process that died waits.
	claimLife = 10 * time.Minute
	// recheckedAtOnce is few, to leave the sources' rate limits to callers.
	recheckedAtOnce = 4
	// An expired list is kept until its last events have been tried.
	keptAfterExpiry, prunedAtOnceMax = 7 * 24 * time.Hour, 1000
)

type storedItem struct {
	WatchlistID string
	Place       int
	Item        threat.Watched `gorm:"serializer:json"`
	Status      threat.Status
	Reasons     []threat.Reason `gorm:"serializer:json"`
	CheckedAt   time.Time
	Turn        int64

	URL       string
	ExpiresAt time.Time
}

// Recheck checks every item that is due. Any number of processes may do so at once.
func (s Service) Recheck(ctx context.Context) error {
	for ctx.Err() == nil {
		var claimed []storedItem
		err := s.DB.ORM(ctx).Raw(`
			UPDATE watched_items SET turn = turn + 1, due_at = agentpay_now() + ?::interval WHERE (watchlist_id, place) IN (
				SELECT watchlist_id, place FROM watched_items JOIN watchlists ON watchlists.id = watchlist_id `+paidFor+`
				WHERE due_at <= (SELECT agentpay_now()) AND expires_at > (SELECT agentpay_now()) ORDER BY due_at LIMIT ? FOR UPDATE OF watched_items SKIP LOCKED)
			RETURNING *`, claimLife, recheckedAtOnce).Scan(&claimed).Error
		var checking errgroup.Group
		for _, item := range claimed {
			checking.Go(func() error { return s.recheck(ctx, item) })
		}
		if err = errors.Join(err, checking.Wait()); err != nil || len(claimed) == 0 {
			return err
		}
	}
	return nil
}

// recheck writes the new status and its event together, and only if the claim is still the latest.
func (s Service) recheck(ctx context.Context, before storedItem) error {
	status, reasons := s.Checker.Recheck(ctx, before.Item)
	return s.DB.Transact(ctx, func(ctx context.Context, tx *database.Tx) error {
		now, err := tx.Now(ctx)
		if err != nil {
			return err
		}
		written := tx.ORM(ctx).Exec(`UPDATE watched_items SET status = ?, reasons = ?, checked_at = ?, due_at = ? WHERE watchlist_id = ? AND place = ? AND turn = ?`,
			status, encoded(reasons), now, now.Add(recheckEvery), before.WatchlistID, before.Place, before.Turn)
		if written.RowsAffected == 1 && status != before.Status {
			var events outbox.Outbox
			events.AddFor(before.WatchlistID, now, outbox.Event{
				Type: statusChanged, Cause: fmt.Sprint(before.WatchlistID, " ", before.Place, before.Turn),
				Members: map[string]any{"watchlist_id": before.WatchlistID, "item": before.Item, "previous_status": before.Status, "status": status, "reasons": reasons},
			})
			events.Write(tx)
		}
		return written.Error
	})
}

// Prune deletes lists that expired a while ago.
func (s Service) Prune(ctx context.Context) error {
	var expired []string
	err := s.DB.ORM(ctx).Raw(`SELECT id FROM watchlists WHERE expires_at < agentpay_now() - ?::interval LIMIT ?`, keptAfterExpiry, prunedAtOnceMax).Scan(&expired).Error
	for _, id := range expired {
		err = errors.Join(err, s.Delete(ctx, id))
	}
	return err
}

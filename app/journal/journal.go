// Package journal is the log of who changed what. It also lets a request that comes twice be carried out once.
package journal

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"gorm.io/gorm/clause"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
)

const (
	twinWaitMax   = 40 * time.Second
	twinPollEvery = 50 * time.Millisecond
)

// Change is a line of the log. One that is not Done was begun, and may or may not have been carried out.
type Change struct {
	ID          string `json:"id"`
	Actor       string `json:"actor"`
	AccountID   string `json:"account_id,omitzero"`
	AccountName string `json:"account_name,omitzero" gorm:"->"`
	Summary     string `json:"summary"`
	Done        bool   `json:"done"`
	// Location is the page of what changed.
	Location  string    `json:"-"`
	CreatedAt time.Time `json:"created_at" gorm:"->"`

	// Once, if set, names the request, and RequestHash its content. Reply is what it was answered, less any secret.
	Once        *string `json:"-"`
	RequestHash string  `json:"-"`
	Reply       string  `json:"-"`
}

// Journal is safe for concurrent use.
type Journal struct{ DB *database.DB }

// Do logs a change and has work carry it out, and fill in what it did. A refusal leaves no line. If the request has
// come before, work is not run, and the earlier line is returned as repeated.
func (j Journal) Do(ctx context.Context, change Change, work func(*Change) error) (_ Change, repeated bool, err error) {
	change.ID = ids.New("chg")
	if earlier, err := j.begin(ctx, change); earlier != nil || err != nil {
		return *cmp.Or(earlier, &change), true, err
	}
	err = work(&change)
	// The change has been made or refused, so the line must say so even if its asker has gone.
	ctx = context.WithoutCancel(ctx)
	switch {
	case err == nil:
		change.Done = true
		_ = database.Retry(ctx, func() error { return j.DB.ORM(ctx).Save(&change).Error }) // Failing that, it shows as unconfirmed.
	case refusal.From(err) != nil:
		_ = database.Retry(ctx, func() error { return j.DB.ORM(ctx).Delete(&change).Error })
	}
	return change, false, err
}

// begin writes the line, or waits for a twin of the request that has written its own.
func (j Journal) begin(ctx context.Context, change Change) (earlier *Change, err error) {
	for ticks := time.Tick(twinPollEvery); ctx.Err() == nil; <-ticks {
		written := j.DB.ORM(ctx).Clauses(clause.OnConflict{DoNothing: true}).Create(&change)
		if written.Error != nil || written.RowsAffected == 1 {
			return nil, written.Error
		}
		var twins []Change
		var now time.Time
		if now, err = j.DB.Now(ctx); err == nil {
			err = j.DB.ORM(ctx).Where("once = ?", change.Once).Find(&twins).Error
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("look for an earlier request: %w", err)
		case len(twins) == 0:
		case twins[0].RequestHash != change.RequestHash:
			return nil, refusal.New(refusal.IdempotencyConflict, "this Idempotency-Key was used for another request: use a new one")
		case twins[0].Done:
			return &twins[0], nil
		case now.Sub(twins[0].CreatedAt) > twinWaitMax:
			return nil, refusal.New(refusal.IdempotencyConflict, "this was asked before, and whether it was done is not known: check, then ask anew if it was not")
		}
	}
	return nil, ctx.Err()
}

// Note logs a change that has been made.
func (j Journal) Note(ctx context.Context, change Change) error {
	change.ID, change.Done = ids.New("chg"), true
	return j.DB.ORM(ctx).Create(&change).Error
}

// Get returns one of an actor's changes, or an empty one.
func (j Journal) Get(ctx context.Context, actor, id string) (change Change, err error) {
	if ids.Valid("chg", id) {
		err = j.DB.ORM(ctx).Where("id = ? AND actor = ?", id, actor).Find(&change).Error
	}
	return change, err
}

// List returns changes older than one, if given, newest first. With no account it lists all.
func (j Journal) List(ctx context.Context, accountID, before string, limit int) (changes []Change, err error) {
	query := j.DB.ORM(ctx).Select("*, (SELECT name FROM accounts WHERE id = account_id) AS account_name").Where(&Change{AccountID: accountID})
	if ids.Valid("chg", before) {
		query = query.Where("id < ?", before)
	}
	err = query.Order("id DESC").Limit(limit).Find(&changes).Error
	return changes, err
}

package a2a

import (
	"cmp"
	"context"
	"time"

	"gorm.io/gorm/clause"

	"github.com/agentpay/agentpay/app/toolbox"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
)

// A task that made an invocation has that invocation's id, and needs no record here. The two other kinds do.
const (
	// A task that ran inline is remembered only by its process, because its input must not be stored.
	recentTasksMax, recentBytesMax = 2000, 32 << 10
	// Anyone can have a task stored by asking for a challenge, so their number, size and life are bounded.
	unpaidPerHour, unpaidBytesMax = 300, 48 << 10
	unpaidLife                    = 24 * time.Hour
)

const quoteLapsed = "The quote has expired, and nothing was charged: send a new message with no taskId."

type recentTask struct {
	task
	keyID string
}

type unpaidTask struct {
	ID, KeyID, ContextID, Skill string
	// Once is the idempotency key of its call: its opener's, or else its own id.
	Once      string
	Arguments []byte
	Cancelled bool
	// QuoteExpiresAt is set if it was given a quote. Lapsed is read with it.
	QuoteExpiresAt *time.Time
	Lapsed         bool `gorm:"->"`
}

func noTask() error {
	return refusal.New(refusal.NotFound, "there is no such task, or it is no longer kept: a free check's is kept only briefly, and one that was asked for payment for a day")
}

func (r request) keyID() string {
	if r.Key == nil {
		return ""
	}
	return r.Key.ID
}

func (r request) keepUnpaid(asked unpaidTask, call toolbox.Call) (err error) {
	if asked.Once != "" {
		return nil
	}
	ctx := r.c.Request().Context()
	if len(asked.Arguments) > unpaidBytesMax {
		return refusal.Invalid("arguments", "are over %d bytes, which is all that can wait for a payment: send less, or send a key", unpaidBytesMax)
	}
	if err := r.Count(ctx, r.Visitor, "asking to pay over A2A", unpaidPerHour); err != nil {
		return err
	}
	if asked.Once = asked.ID; call.IdempotencyKey != "" {
		if asked.Once, err = r.Once(ctx, call); err != nil {
			return err
		}
	}
	asked.Arguments = append([]byte{}, asked.Arguments...)
	return r.db.ORM(ctx).Clauses(clause.OnConflict{DoNothing: true}).Create(&asked).Error
}

// adoptKey gives a task the idempotency key that came only with its payment, unless it has made its call.
func (r request) adoptKey(waiting unpaidTask, call toolbox.Call) (unpaidTask, error) {
	ctx := r.c.Request().Context()
	once, err := r.Once(ctx, call)
	if err != nil {
		return waiting, err
	}
	if made, err := r.MadeFor(ctx, r.Visitor, waiting.Once); made != "" || err != nil {
		return waiting, err
	}
	if err := r.db.ORM(ctx).Exec(`UPDATE unpaid_tasks SET once = ? WHERE id = ? AND once = id`, once, waiting.ID).Error; err != nil {
		return waiting, err
	}
	return r.unpaid(waiting.ID)
}

// unpaid finds a task only for the key that opened it, since another key's call would be a second one.
func (r request) unpaid(id string) (found unpaidTask, err error) {
	if ids.Valid("tsk", id) {
		err = r.db.ORM(r.c.Request().Context()).Select("*, coalesce(quote_expires_at <= agentpay_now(), false) AS lapsed").
			Where("id = ? AND key_id = ? AND created_at > agentpay_now() - ?::interval", id, r.keyID(), unpaidLife).Find(&found).Error
	}
	if err == nil && found.ID == "" {
		err = noTask()
	}
	return found, err
}

// Prune forgets the input of tasks that were asked for payment. One that was paid can still be read.
func Prune(ctx context.Context, db *database.DB) error {
	return db.ORM(ctx).Exec(`DELETE FROM unpaid_tasks WHERE created_at < agentpay_now() - ?::interval`, unpaidLife).Error
}

// invocationOf returns the id of the call that a task has made, which is empty if it has made none.
func (r request) invocationOf(id, once string) (string, error) {
	switch {
	case r.Key == nil && !r.Payments.Enabled():
	case ids.Valid("inv", id):
		return id, nil
	case ids.Valid("tsk", id):
		return r.MadeFor(r.c.Request().Context(), r.Visitor, cmp.Or(once, id))
	}
	return "", nil
}

func (r request) find(id string) (task, error) {
	if done, known := r.recent.Get(id); known && done.keyID == r.keyID() {
		return done.task, nil
	}
	ctx := r.c.Request().Context()
	waiting, missing := r.unpaid(id)
	madeID, err := r.invocationOf(id, waiting.Once)
	switch {
	case err != nil:
		return task{}, err
	case madeID != "":
		made, err := r.Await(ctx, r.Visitor, madeID, 0)
		if err != nil {
			return task{}, err
		}
		return r.taskOf(id, waiting.ContextID, r.Show(ctx, r.Visitor, made)), nil
	case waiting.Lapsed && !waiting.Cancelled:
		return task{id: id, contextID: waiting.ContextID, state: failed, words: quoteLapsed}, nil
	case waiting.Cancelled:
		return task{id: id, contextID: waiting.ContextID, state: canceled}, nil
	}
	return task{
		id: id, contextID: waiting.ContextID, state: inputRequired, payment: map[string]any{paymentStatus: "payment-required"},
		words: "Send a message with this taskId and a payment, or with none to get a new challenge.",
	}, missing
}

func (r request) cancel(id string) (task, error) {
	found, err := r.find(id)
	switch ctx := r.c.Request().Context(); {
	case err != nil || found.state == canceled:
		return found, err
	case found.state == inputRequired:
		err = r.db.ORM(ctx).Exec(`UPDATE unpaid_tasks SET cancelled = true, arguments = '' WHERE id = ?`, id).Error
	case ids.Valid("inv", id):
		_, err = r.Cancel(ctx, r.Visitor, id)
	default:
		err = refusal.New(refusal.NotCancellable, "the task has been paid for or has ended, and can no longer be cancelled")
	}
	if err != nil {
		return task{}, err
	}
	return r.find(id)
}

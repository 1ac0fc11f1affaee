// Package watchlist keeps the lists that have been bought, and rechecks their items.
package watchlist

import (
	"cmp"
	"context"
	"crypto/subtle"
	"time"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/webhook"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/threat"
	"github.com/agentpay/agentpay/capabilities/watch"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
)

// paidFor joins a list to the invocation that has paid for it. A refund ends the watch.
const paidFor = `JOIN invocations bought ON bought.id = invocation_id AND bought.status = 'succeeded' AND bought.refunded = 0`

// Service is safe for concurrent use.
type Service struct {
	DB       *database.DB
	Webhooks *webhook.Service
	Checker  *threat.Checker
}

// CheckURL implements watch.Keeper.
func (s Service) CheckURL(field, address string) error { return s.Webhooks.CheckURL(field, address) }

// Keep implements watch.Keeper. A second run of the same call replaces the statuses, since its result is the one delivered.
func (s Service) Keep(ctx context.Context, invocationID string, list watch.List) (expiresAt time.Time, err error) {
	if _, err := s.Webhooks.Secret(ctx, list.ID); err != nil {
		return expiresAt, err
	}
	err = database.Retry(ctx, func() error {
		return s.DB.Transact(ctx, func(ctx context.Context, tx *database.Tx) error {
			tx.Queue(`INSERT INTO webhooks (id, url, events) VALUES ($1, $2, '[]') ON CONFLICT DO NOTHING`, list.ID, list.WebhookURL)
			tx.Queue(`INSERT INTO watchlists (id, invocation_id, expires_at) VALUES ($1, $2, date_trunc('second', agentpay_now()) + $3::interval) ON CONFLICT DO NOTHING`,
				list.ID, invocationID, watch.Life)
			for place, item := range list.Items {
				tx.Queue(`INSERT INTO watched_items VALUES ($1, $2, $3, $4, $5, agentpay_now(), agentpay_now() + $6::interval)
					ON CONFLICT (watchlist_id, place) DO UPDATE SET status = excluded.status, reasons = excluded.reasons`,
					list.ID, place, encoded(item.Watched), item.Status, encoded(item.Reasons), recheckEvery)
			}
			return tx.ORM(ctx).Raw(`SELECT expires_at FROM watchlists WHERE id = ?`, list.ID).Scan(&expiresAt).Error
		})
	})
	return expiresAt.UTC(), err
}

func encoded(value any) string {
	text, _ := capabilities.Encode(value) // It is ours.
	return string(text)
}

// Shown is a list as its owner sees it.
type Shown struct {
	watch.List
	// Secret is in the reply to the purchase, to any repeat of it, and to the first read if there was no such reply.
	Secret string `json:"secret,omitzero"`
}

// Holder is who asks for a list: its secret's holder, or a key that may read the call that bought it.
type Holder struct {
	Secret string
	Key    *account.Key
}

// Admit refuses any but a list's holder, and says the same of a list that does not exist.
func (s Service) Admit(ctx context.Context, id string, holder Holder) error {
	var bought struct{ AccountID, Scope string }
	missing := refusal.New(refusal.NotFound, "there is no such watchlist, or this is not its secret: send ?id=wat_... and Authorization: Bearer %s...", webhook.SecretPrefix)
	if !ids.Valid("wat", id) {
		return missing
	}
	err := s.DB.ORM(ctx).Raw(`SELECT account_id, scope FROM watchlists `+paidFor+` WHERE watchlists.id = ?`, id).Scan(&bought).Error
	switch {
	case err != nil:
		return err
	case bought.AccountID == "":
		return missing
	case holder.Key != nil && holder.Key.Caller().Sees(bought.AccountID, bought.Scope):
		return nil
	}
	secret, err := s.Webhooks.Secret(ctx, id)
	if err == nil && subtle.ConstantTimeCompare([]byte(secret), []byte(holder.Secret)) != 1 {
		return missing
	}
	return err
}

// ShowBought returns a list with its secret, to the request that bought it or a repeat of that request.
func (s Service) ShowBought(ctx context.Context, id string) (Shown, error) {
	shown, err := s.Show(ctx, id)
	if err == nil && shown.Secret == "" {
		shown.Secret, err = s.Webhooks.Secret(ctx, id)
	}
	return shown, err
}

// Show returns a list to someone who has been admitted to it.
func (s Service) Show(ctx context.Context, id string) (shown Shown, err error) {
	var rows []storedItem
	err = s.DB.ORM(ctx).Raw(`SELECT watched_items.*, url, expires_at FROM watchlists JOIN webhooks USING (id) JOIN watched_items ON watchlist_id = id
		`+paidFor+` WHERE watchlists.id = ? ORDER BY place`, id).Scan(&rows).Error
	if len(rows) == 0 {
		return shown, cmp.Or[error](err, refusal.New(refusal.NotFound, "this watchlist has ended, since it was deleted or refunded"))
	}
	shown.ID, shown.WebhookURL, shown.ExpiresAt = id, rows[0].URL, rows[0].ExpiresAt.UTC()
	for _, row := range rows {
		shown.Items = append(shown.Items, watch.Item{Watched: row.Item, Status: row.Status, Reasons: row.Reasons, CheckedAt: row.CheckedAt.UTC().Truncate(time.Second)})
	}
	secret, err := s.Webhooks.Secret(ctx, id)
	if err != nil {
		return shown, err
	}
	first := s.DB.ORM(ctx).Exec(`UPDATE watchlists SET secret_shown = true WHERE id = ? AND NOT secret_shown`, id)
	if first.RowsAffected == 1 {
		shown.Secret = secret
	}
	return shown, first.Error
}

// Delete ends a list. Nothing is refunded.
func (s Service) Delete(ctx context.Context, id string) error { return s.Webhooks.Remove(ctx, id) }

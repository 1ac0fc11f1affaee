package deposit

import (
	"context"
	"fmt"
	"time"

	"gorm.io/gorm"

	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger"
	"github.com/agentpay/agentpay/ledger/money"
)

// unpaidKept is how long an order that never had a payment stays readable after it expires.
const unpaidKept = 24 * time.Hour

// named returns the order that a request names, or nil if it names none. Only the key that opened it may pay it.
func (s *Service) named(orm *gorm.DB, request Request) (*order, error) {
	if request.ID != "" {
		return s.find(orm.Where("key_id = ?", request.Caller.KeyID), request.ID)
	}
	if request.IdempotencyKey == "" {
		return nil, nil
	}
	return database.First[order](orm.Where("account_id = ? AND idempotency_key = ?", request.Caller.AccountID, request.IdempotencyKey))
}

// place returns the order that a request is about, and whether it is taken by a payment that may have been submitted.
// An order that is not taken does not use up its idempotency key: a different request takes the key from it.
func (s *Service) place(orm *gorm.DB, request Request, amount money.Money) (row *order, taken bool, err error) {
	if row, err = s.named(orm, request); row == nil {
		return nil, false, err
	}
	if row.PaymentID != nil {
		err = orm.Raw(`SELECT from_credit OR status <> 'released' AND (sends > 0 OR ended_at IS NOT NULL OR status <> 'claimed' AND tries = 0)
			FROM payments WHERE id = ?`, row.PaymentID).Scan(&taken).Error
	}
	switch {
	case err != nil || row.KeyID == request.Caller.KeyID && row.Amount.Equal(amount):
		return row, taken, err
	case taken:
		return nil, false, refusal.New(refusal.IdempotencyConflict,
			"this Idempotency-Key made %s with another key or amount: send that request unchanged, or use a new Idempotency-Key", row.ID)
	}
	return nil, false, orm.Model(row).Update("idempotency_key", nil).Error
}

// offer returns the order that a challenge is to name.
func (s *Service) offer(ctx context.Context, request Request, amount money.Money) (row *order, err error) {
	id := ids.New("dep")
	err = database.Retry(ctx, func() error {
		return s.config.DB.Transact(ctx, func(ctx context.Context, tx *database.Tx) (err error) {
			book := ledger.Lock(tx, request.Caller.AccountID)
			orm := tx.ORM(ctx)
			if row, err = database.First[order](orm.Where("id = ?", id)); row != nil || err != nil {
				return err
			}
			var taken bool
			if row, taken, err = s.place(orm, request, amount); taken || err != nil {
				return err
			}
			if err := checkPolicy(orm, request.Caller, amount, row, book.Now()); err != nil {
				return err
			}
			switch {
			case row != nil && book.Now().Before(row.ExpiresAt):
				return nil
			case row != nil && (row.IdempotencyKey != nil || row.PaymentID != nil):
				// Its idempotency key or its claim must go on leading to it.
				row.ExpiresAt = book.Now().Add(s.config.OrderLife)
				return orm.Model(row).Update("expires_at", row.ExpiresAt).Error
			}
			if err := checkOpenOrders(orm, request.Caller.KeyID, book.Now()); err != nil {
				return err
			}
			row, err = s.open(orm, id, request, amount, book.Now())
			return err
		})
	})
	return row, err
}

func (s *Service) open(orm *gorm.DB, id string, request Request, amount money.Money, now time.Time) (*order, error) {
	caller := request.Caller
	row := &order{
		ID: id, AccountID: caller.AccountID, WalletID: caller.WalletID, KeyID: caller.KeyID,
		Amount: amount, CreatedAt: now, ExpiresAt: now.Add(s.config.OrderLife),
	}
	if request.ID == "" && request.IdempotencyKey != "" {
		row.IdempotencyKey = &request.IdempotencyKey
	}
	err := orm.Where("key_id = ? AND payment_id IS NULL AND expires_at < ?", caller.KeyID, now.Add(-unpaidKept)).Delete(&order{}).Error
	if err == nil {
		err = orm.Create(row).Error
	}
	if err != nil {
		return nil, fmt.Errorf("open a deposit: %w", err)
	}
	return row, nil
}

// bind gives a new claim its order. Stock clients resend their payment to the URL that they first asked, so an order
// that the request does not name is the one that the payment echoes, or any waiting for this amount, or a new one.
func (s *Service) bind(ctx context.Context, tx *database.Tx, request Request, echoedID string, claim *payment.Payment) error {
	orm, now := tx.ORM(ctx), claim.CreatedAt
	if request.ID == "" && request.IdempotencyKey == "" && ids.Valid("dep", echoedID) {
		echoed, err := database.First[order](orm.Where("id = ? AND key_id = ? AND amount = ? AND (expires_at > ? OR payment_id IS NOT NULL)", echoedID, claim.KeyID, claim.Amount, now))
		if err != nil {
			return err
		}
		if echoed != nil {
			request.ID = echoed.ID
		}
	}
	row, taken, err := s.place(orm, request, claim.Amount)
	switch {
	case err != nil:
		return err
	case taken:
		return alreadyPaid(row.ID)
	case request.ID != "" && row.PaymentID == nil && !now.Before(row.ExpiresAt):
		return refusal.New(refusal.PaymentExpired, "deposit %s has expired: sign this challenge, and confirm at its resource", row.ID)
	}
	if err := checkPolicy(orm, request.Caller, claim.Amount, row, now); err != nil {
		return err
	}
	if row == nil && request.IdempotencyKey == "" {
		row, err = database.First[order](orm.Where("key_id = ? AND payment_id IS NULL AND expires_at > ? AND amount = ? AND idempotency_key IS NULL",
			claim.KeyID, now, claim.Amount).Order("expires_at DESC"))
	}
	if row == nil && err == nil {
		row, err = s.open(orm, ids.New("dep"), request, claim.Amount, now)
	}
	if err != nil {
		return err
	}
	claim.Reference, claim.Slot, claim.Terms = row.ID, row.ID, s.terms(request, row)
	return orm.Model(row).Update("payment_id", claim.ID).Error
}

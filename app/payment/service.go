package payment

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"gorm.io/gorm/clause"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
)

// Service claims, settles and reconciles payments. It is safe for concurrent use once Serve has returned.
type Service struct {
	// Screen, if set, may refuse a payer before its payment is claimed.
	Screen func(ctx context.Context, payer common.Address) error

	db       *database.DB
	rail     *Rail
	log      *slog.Logger
	purposes map[string]Purpose
	fallback Purpose
	errands  *errands
}

// New returns a Service. With a nil rail it takes no payments, and any left open go to review.
func New(db *database.DB, rail *Rail, log *slog.Logger) *Service {
	return &Service{db: db, rail: rail, log: log, errands: newErrands()}
}

// Serve names the purposes. Fallback gets the money that has nothing to pay for.
func (s *Service) Serve(purposes map[string]Purpose, fallback Purpose) {
	s.purposes, s.fallback = purposes, fallback
	s.purposes[watchedPurpose] = fallback
}

// Enabled reports whether the gateway takes payments.
func (s *Service) Enabled() bool { return s.rail != nil }

// Get returns a payment by id.
func (s *Service) Get(ctx context.Context, id string) (Payment, error) {
	missing := refusal.New(refusal.NotFound, "there is no such payment: give its id, which begins with pay_")
	if !ids.Valid("pay", id) {
		return Payment{}, missing
	}
	found, err := s.List(ctx, id)
	if err != nil {
		return Payment{}, err
	}
	if len(found) == 0 {
		return Payment{}, missing
	}
	return found[0], nil
}

// List returns the payments with these ids, in no order.
func (s *Service) List(ctx context.Context, ids ...string) (found []Payment, err error) {
	if err := database.Retry(ctx, func() error { return s.db.ORM(ctx).Where("id IN ?", ids).Find(&found).Error }); err != nil {
		return nil, fmt.Errorf("read payments: %w", err)
	}
	return found, nil
}

// change edits a payment under its row's lock and returns it as stored. Edit must look at the state that it finds,
// which another process, or an earlier run of itself whose reply was lost, may have moved on.
func (s *Service) change(ctx context.Context, id string, edit func(payment *Payment, now time.Time)) (changed Payment, err error) {
	err = database.Retry(ctx, func() error {
		return s.db.Transact(ctx, func(ctx context.Context, tx *database.Tx) error {
			changed = Payment{}
			if err := tx.ORM(ctx).Clauses(clause.Locking{Strength: "NO KEY UPDATE"}).Where("id = ?", id).Take(&changed).Error; err != nil {
				return err
			}
			now, err := tx.Now(ctx)
			if err != nil {
				return err
			}
			wasPaid := changed.Status == Paid
			if edit(&changed, now); changed.Status == Paid && !wasPaid {
				if err := recordNetwork(tx.ORM(ctx), changed.Terms.Network); err != nil {
					return err
				}
			}
			return tx.ORM(ctx).Select("*").Omit("id").Updates(&changed).Error
		})
	})
	if err != nil {
		return Payment{}, fmt.Errorf("change payment %s: %w", id, err)
	}
	return changed, nil
}

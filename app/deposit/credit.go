package deposit

import (
	"context"
	"fmt"

	"github.com/agentpay/agentpay/app/internal/outbox"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/ledger"
)

// Ready is always to collect, since a deposit has no work to do first.
func (*Service) Ready(context.Context, payment.Payment) (payment.Readiness, error) {
	return payment.Collect, nil
}

// Conclude credits a paid payment to its wallet or to its payer, once. If no order waits for it, it gets one of its own.
func (s *Service) Conclude(ctx context.Context, paid payment.Payment) error {
	if paid.Status != payment.Paid {
		return nil
	}
	walletID, keyID, err := s.config.Payments.Beneficiary(ctx, paid)
	if err != nil {
		return err
	}
	return database.Retry(ctx, func() error {
		return s.config.DB.Transact(ctx, func(ctx context.Context, tx *database.Tx) error {
			book := ledger.Lock(tx, paid.AccountID)
			book.Open(tx, walletID)
			events := outbox.Open(tx, paid.AccountID)
			if booked, err := ledger.Booked(ctx, tx, paid.ID); booked || err != nil {
				return err
			}
			row, err := database.First[order](tx.ORM(ctx).Where("payment_id = ?", paid.ID))
			if err != nil {
				return err
			}
			if row == nil {
				row = &order{
					ID: ids.New("dep"), AccountID: paid.AccountID, WalletID: walletID, KeyID: keyID,
					Amount: paid.Amount, PaymentID: &paid.ID, CreatedAt: book.Now(), ExpiresAt: book.Now(),
				}
			}
			row.CreditedAt = new(book.Now())
			if err := tx.ORM(ctx).Save(row).Error; err != nil {
				return fmt.Errorf("mark %s credited: %w", row.ID, err)
			}
			if err := book.Deposit(row.ID, paid.ID, row.WalletID, paid.Amount); err != nil {
				return fmt.Errorf("credit %s: %w", row.ID, err)
			}
			events.Add(paid.AccountID, book.Now(), outbox.Event{Type: outbox.Deposited, Cause: row.ID, Members: map[string]any{"deposit": row.pending().with(paid, row.CreditedAt)}})
			book.Write(tx)
			events.Write(tx)
			return nil
		})
	})
}

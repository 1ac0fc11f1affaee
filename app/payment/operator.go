package payment

import (
	"context"
	"fmt"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger"
	"github.com/agentpay/agentpay/x402"
)

const listedMax = 1000

// ListOpen returns the oldest payments that have not ended.
func (s *Service) ListOpen(ctx context.Context) (open []Payment, err error) {
	if err := s.db.ORM(ctx).Where("due_at IS NOT NULL AND ended_at IS NULL").Order("id").Limit(listedMax).Find(&open).Error; err != nil {
		return nil, fmt.Errorf("list the open payments: %w", err)
	}
	return open, nil
}

// WriteOff ends a payment in review as unpaid, unless one more look at the chain ends it first. It suspends nobody.
func (s *Service) WriteOff(ctx context.Context, id string) (Payment, error) {
	payment, err := s.Advance(ctx, id)
	if err != nil {
		return payment, err
	}
	if payment.Status != Review {
		return payment, refusal.Invalid("payment", "%s is %s, and only one in review can be written off", id, payment.Status)
	}
	_, err = s.change(ctx, id, func(payment *Payment, now time.Time) {
		if payment.Status == Review {
			payment.end(Failed, "the operator found that it was not paid", now)
		}
	})
	if err != nil {
		return payment, err
	}
	return s.Advance(ctx, id)
}

// Adopt records, as paid to a wallet for a purpose, a transfer to our address that no payment accounts for.
// Position picks among the transaction's logs, and may be nil if only one is uncredited.
func (s *Service) Adopt(ctx context.Context, transaction common.Hash, position *int, wallet ledger.Wallet, purpose string) (Payment, error) {
	last, err := s.lastConfirmed(ctx)
	if err != nil {
		return Payment{}, err
	}
	transfers, err := s.uncreditedIn(ctx, transaction, last)
	if err != nil {
		return Payment{}, err
	}
	transfer, err := choose(transfers, position)
	if err != nil {
		return Payment{}, err
	}
	if transfer.PaymentID != "" {
		return s.revive(ctx, transfer, wallet)
	}
	network := s.rail.Network
	payment := Payment{
		ID: ids.New("pay"), Purpose: purpose, AccountID: wallet.AccountID, WalletID: wallet.ID,
		ChainID: network.ChainID, Asset: network.Token.Address, Payer: transfer.From, Amount: transfer.Amount,
		Terms: s.Terms(transfer.Amount, "", ""), FirstBlock: transfer.Block,
	}
	err = s.db.Transact(ctx, func(ctx context.Context, tx *database.Tx) (err error) {
		if payment.CreatedAt, err = tx.Now(ctx); err != nil {
			return err
		}
		payment.meet(x402.Finding{Fate: x402.Paid, Receipt: transfer.Receipt}, payment.CreatedAt)
		if err := recordNetwork(tx.ORM(ctx), network); err != nil {
			return err
		}
		return tx.ORM(ctx).Create(&payment).Error
	})
	if database.Violates(err, "payments_receipt_once") {
		return Payment{}, noTransfer()
	}
	if err != nil {
		return Payment{}, fmt.Errorf("record the transfer (it is safe to try again): %w", err)
	}
	return s.Advance(ctx, payment.ID)
}

// revive hands a transfer to the payment that signed for it, whose watch had ended.
func (s *Service) revive(ctx context.Context, transfer Uncredited, wallet ledger.Wallet) (Payment, error) {
	if transfer.WalletID != wallet.ID {
		return Payment{}, refusal.Invalid("wallet", "must be %s, whose key made this transfer as %s", transfer.WalletID, transfer.PaymentID)
	}
	_, err := s.change(ctx, transfer.PaymentID, func(payment *Payment, now time.Time) {
		payment.meet(x402.Finding{Fate: x402.Paid, Receipt: transfer.Receipt}, now)
	})
	if err != nil {
		return Payment{}, err
	}
	return s.Advance(ctx, transfer.PaymentID)
}

func choose(transfers []Uncredited, position *int) (Uncredited, error) {
	if position == nil && len(transfers) > 1 {
		return Uncredited{}, refusal.Invalid("position", "is needed, because this transaction has %d uncredited transfers: `agentpay audit --chain` lists them", len(transfers))
	}
	for _, transfer := range transfers {
		if position == nil || transfer.Position == *position {
			return transfer, nil
		}
	}
	return Uncredited{}, noTransfer()
}

func noTransfer() error {
	return refusal.Invalid("transaction", "has no such transfer to x402.pay_to that is confirmed and not yet credited: `agentpay audit --chain` lists those there are")
}

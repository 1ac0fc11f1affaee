package payment

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ethereum/go-ethereum/common"
	"gorm.io/gorm"

	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/x402"
)

const (
	recheckedAtOnce = 500
	// recentBlocks, a day or so on Base, are scanned even if the first payment is newer.
	recentBlocks = 50_000
)

// Uncredited is a transfer to our address that has not been credited.
type Uncredited struct {
	x402.Transfer
	// These are set if it spent an authorization that we had claimed and given up.
	PaymentID string `json:"payment_id,omitempty"`
	WalletID  string `json:"wallet_id,omitempty"`
}

// Comparison is the payments held against the chain. Each list has at most 1,000 entries.
type Comparison struct {
	Network    string `json:"network"`
	FirstBlock uint64 `json:"first_block"`
	LastBlock  uint64 `json:"last_block"`
	// Read counts the receipts read again, and Elsewhere those on a network that the settings no longer name.
	Read      int `json:"receipts_read"`
	Elsewhere int `json:"receipts_on_other_networks"`
	// Missing are the payments whose receipt the chain no longer shows.
	Missing    []Payment    `json:"-"`
	Uncredited []Uncredited `json:"uncredited"`
}

// Compare reads every receipt again, and looks for uncredited transfers from a block on. With no block it starts
// before the first payment.
func (s *Service) Compare(ctx context.Context, firstBlock *uint64) (compared Comparison, err error) {
	if compared.LastBlock, err = s.lastConfirmed(ctx); err != nil {
		return compared, err
	}
	if firstBlock != nil && *firstBlock > compared.LastBlock {
		return compared, refusal.Invalid("--from-block", "is past the last confirmed block, %d, so nothing would be searched", compared.LastBlock)
	}
	compared.Network, compared.Uncredited = s.rail.Network.Name, []Uncredited{}
	compared.FirstBlock = max(compared.LastBlock, recentBlocks) - recentBlocks
	var paid []Payment
	err = s.db.ORM(ctx).Where("status = ?", Paid).FindInBatches(&paid, recheckedAtOnce, func(*gorm.DB, int) error {
		for _, payment := range paid {
			if err := s.recheck(ctx, payment, &compared); err != nil {
				return err
			}
		}
		return nil
	}).Error
	if err != nil {
		return compared, fmt.Errorf("read the receipts again: %w", err)
	}
	if firstBlock != nil {
		compared.FirstBlock = *firstBlock
	}
	err = s.rail.Chain.Scan(ctx, s.rail.PayTo, compared.FirstBlock, compared.LastBlock, func(transaction common.Hash, transfers int) error {
		credited, err := s.creditedIn(ctx, transaction)
		if err != nil || len(credited) == transfers || len(compared.Uncredited) >= listedMax {
			return err
		}
		found, err := s.uncreditedIn(ctx, transaction, compared.LastBlock)
		compared.Uncredited = append(compared.Uncredited, found...)
		return err
	})
	return compared, err
}

func (s *Service) lastConfirmed(ctx context.Context) (uint64, error) {
	if s.rail == nil {
		return 0, errors.New("the settings have no x402 section, so there is no chain to read")
	}
	if err := s.rail.Check(ctx); err != nil {
		return 0, err
	}
	return s.rail.Chain.LastConfirmed(ctx)
}

func (s *Service) recheck(ctx context.Context, payment Payment, compared *Comparison) error {
	if !s.onRail(payment) {
		compared.Elsewhere++
		return nil
	}
	compared.Read++
	compared.FirstBlock = min(compared.FirstBlock, payment.FirstBlock)
	// It may have been paid since the comparison began.
	transfers, err := s.rail.Chain.TransfersIn(ctx, *payment.TxHash, payment.Terms.PayTo, max(compared.LastBlock, payment.TxBlock))
	stands := slices.ContainsFunc(transfers, func(transfer x402.Transfer) bool {
		return transfer.Position == payment.TxPosition && payment.made(transfer)
	})
	if err == nil && !stands && len(compared.Missing) < listedMax {
		compared.Missing = append(compared.Missing, payment)
	}
	return err
}

func (p Payment) made(transfer x402.Transfer) bool {
	return transfer.From == p.Payer && transfer.To == p.Terms.PayTo && transfer.Amount.Equal(p.Amount) &&
		(p.Nonce == nil || transfer.Nonce != nil && *transfer.Nonce == *p.Nonce)
}

func (s *Service) creditedIn(ctx context.Context, transaction common.Hash) (positions []int, err error) {
	err = s.db.ORM(ctx).Model(&Payment{}).Where("tx_hash = ? AND chain_id = ? AND terms->>'pay_to' = ?",
		transaction, s.rail.Network.ChainID, fmt.Sprintf("%#x", s.rail.PayTo)).Pluck("tx_position", &positions).Error
	return positions, err
}

// uncreditedIn leaves out a transfer whose payment is paid, or is still in the reconciler's hands.
func (s *Service) uncreditedIn(ctx context.Context, transaction common.Hash, last uint64) (uncredited []Uncredited, err error) {
	transfers, err := s.rail.Chain.TransfersIn(ctx, transaction, s.rail.PayTo, last)
	if err != nil {
		return nil, err
	}
	credited, err := s.creditedIn(ctx, transaction)
	if err != nil {
		return nil, err
	}
	for _, transfer := range transfers {
		if slices.Contains(credited, transfer.Position) {
			continue
		}
		var signed *Payment
		if transfer.Nonce != nil {
			if signed, err = s.byNonce(s.db.ORM(ctx), transfer.From, *transfer.Nonce); err != nil {
				return nil, err
			}
		}
		switch {
		case signed == nil || !signed.made(transfer):
			uncredited = append(uncredited, Uncredited{Transfer: transfer})
		case signed.DueAt == nil && signed.Status != Paid:
			uncredited = append(uncredited, Uncredited{transfer, signed.ID, signed.WalletID})
		}
	}
	return uncredited, nil
}

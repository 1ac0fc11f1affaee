package account

import (
	"cmp"
	"context"
	"fmt"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/agentpay/agentpay/app/internal/outbox"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger"
	"github.com/agentpay/agentpay/ledger/money"
)

// CreateWallet makes a wallet and, unless fund is zero, moves that much into it from the main balance.
// If the money is not there, no wallet is made.
func (s *Service) CreateWallet(ctx context.Context, accountID, name string, fund money.Money) (ledger.Wallet, error) {
	name, err := CleanLabel("name", name)
	if err != nil {
		return ledger.Wallet{}, err
	}
	blank, reference := ledger.Wallet{ID: ids.New("wal"), AccountID: accountID, Name: name}, ids.New("xfr")
	created := blank
	err = s.change(ctx, accountID, func(ctx context.Context, tx *database.Tx, book *ledger.Book) error {
		owner, err := accountByID(tx.ORM(ctx), accountID)
		if err != nil {
			return err
		}
		blank.Frozen, created.Frozen = owner.Frozen, owner.Frozen
		err = tx.ORM(ctx).Clauses(clause.OnConflict{DoNothing: true}).Create(&blank).Error
		if err == nil && !fund.IsZero() {
			created, err = transferOnce(ctx, tx, book, transfer{reference, accountID, blank.ID, fund, ledger.TransferCredit})
		}
		return err
	})
	return created, err
}

// Fund moves money from the account's main balance into the wallet.
func (s *Service) Fund(ctx context.Context, walletID string, amount money.Money) (ledger.Wallet, error) {
	return s.transfer(ctx, transfer{walletID: walletID, amount: amount, direction: ledger.TransferCredit})
}

// Withdraw moves available money from the wallet back to the main balance. Held money stays.
func (s *Service) Withdraw(ctx context.Context, walletID string, amount money.Money) (ledger.Wallet, error) {
	return s.transfer(ctx, transfer{walletID: walletID, amount: amount, direction: ledger.TransferDebit})
}

type transfer struct {
	reference, accountID, walletID string
	amount                         money.Money
	direction                      ledger.Type
}

func (s *Service) transfer(ctx context.Context, move transfer) (ledger.Wallet, error) {
	wallet, err := s.Wallet(ctx, move.walletID)
	if err != nil {
		return wallet, err
	}
	move.reference, move.accountID = ids.New("xfr"), wallet.AccountID
	err = s.change(ctx, wallet.AccountID, func(ctx context.Context, tx *database.Tx, book *ledger.Book) (err error) {
		wallet, err = transferOnce(ctx, tx, book, move)
		return err
	})
	return wallet, err
}

func transferOnce(ctx context.Context, tx *database.Tx, book *ledger.Book, move transfer) (ledger.Wallet, error) {
	book.Open(tx, move.walletID)
	events := outbox.Open(tx, move.accountID)
	earlier, err := ledger.Posted(ctx, tx, move.reference)
	if err != nil {
		return ledger.Wallet{}, err
	}
	before := book.Wallet(move.walletID)
	switch {
	case earlier != nil:
	case move.direction == ledger.TransferCredit:
		err = explainMove(book.Fund(move.reference, move.walletID, move.amount), "the main balance", book.Main(before.AccountID))
	default:
		err = explainMove(book.Withdraw(move.reference, move.walletID, move.amount), "the wallet's available balance", before.Available)
		events.Fell(book.Wallet(move.walletID), move.amount, book.Now())
		events.Write(tx)
	}
	return book.Wallet(move.walletID), err
}

// Freeze stops new calls on a wallet. Calls already with a provider finish and are settled.
func (s *Service) Freeze(ctx context.Context, walletID string) (ledger.Wallet, error) {
	return s.setFrozen(ctx, walletID, true)
}

// Unfreeze undoes Freeze.
func (s *Service) Unfreeze(ctx context.Context, walletID string) (ledger.Wallet, error) {
	return s.setFrozen(ctx, walletID, false)
}

func (s *Service) setFrozen(ctx context.Context, walletID string, frozen bool) (ledger.Wallet, error) {
	wallet, err := s.Wallet(ctx, walletID)
	if err != nil {
		return wallet, err
	}
	err = s.change(ctx, wallet.AccountID, func(ctx context.Context, tx *database.Tx, _ *ledger.Book) error {
		if owner, err := accountByID(tx.ORM(ctx), wallet.AccountID); err != nil || owner.Frozen && !frozen {
			return cmp.Or[error](err, refusal.New(refusal.WalletFrozen, "the operator has frozen the whole account: ask them to unfreeze it"))
		}
		wallet.Frozen = frozen
		tx.Queue(`UPDATE wallets SET frozen = $2, frozen_itself = $2 WHERE id = $1`, wallet.ID, frozen)
		return nil
	})
	return wallet, err
}

// Wallet returns a wallet by id.
func (s *Service) Wallet(ctx context.Context, id string) (ledger.Wallet, error) {
	return take[ledger.Wallet](s.db.ORM(ctx), "id", id,
		refusal.New(refusal.NotFound, "there is no wallet %.80q: give its id, which begins with wal_", id))
}

// Wallets lists an account's wallets, oldest first.
func (s *Service) Wallets(ctx context.Context, accountID string) ([]ledger.Wallet, error) {
	return listOf[ledger.Wallet](s.db.ORM(ctx), accountID)
}

// Statement returns a page of a wallet's postings, newest first, and how many there are in all.
func (s *Service) Statement(ctx context.Context, walletID string, offset, limit int) ([]ledger.Posting, int64, error) {
	wallet, err := s.Wallet(ctx, walletID)
	if err != nil {
		return nil, 0, err
	}
	postings, err := ledger.Statement(ctx, s.db, wallet, offset, limit)
	return postings, wallet.Lines, err
}

func listOf[Row any](among *gorm.DB, accountID string) ([]Row, error) {
	rows := []Row{}
	if err := among.Where("account_id = ?", accountID).Order("id").Limit(listedRowsMax).Find(&rows).Error; err != nil {
		return nil, fmt.Errorf("list for account %s: %w", accountID, err)
	}
	return rows, nil
}

package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/ledger/money"
)

// Locking in id order keeps two transactions that want the same accounts from deadlocking.
const lockAccounts = `SELECT id, main_balance FROM accounts WHERE id = ANY($1::text[]) ORDER BY id FOR NO KEY UPDATE`

var (
	insertPostings = database.BulkInsert[Posting]("postings",
		"reference, leg, type, debit, credit, amount, account_id, payment_id, wallet_id, line, "+
			"available_after, held_after, created_at", "")
	updateWallets = database.BulkUpdate[Wallet]("wallets", "id", "available, held, lines")
	updateMains   = database.BulkUpdate[mainBalance]("accounts", "id", "main_balance")
)

type mainBalance struct {
	ID          string
	MainBalance money.Money
}

// Lock queues the locking of accounts, waiting for any that are taken. The book is ready after the next flush.
func Lock(tx *database.Tx, accountIDs ...string) *Book {
	return lock(tx, lockAccounts, accountIDs)
}

// LockFree is Lock without the wait: it leaves out accounts that are taken. Book.Locked tells which it got.
func LockFree(tx *database.Tx, accountIDs ...string) *Book {
	return lock(tx, lockAccounts+` SKIP LOCKED`, accountIDs)
}

func lock(tx *database.Tx, query string, accountIDs []string) *Book {
	book := &Book{mains: map[string]*money.Money{}, wallets: map[string]*Wallet{}}
	database.QueueRead(tx, func(row *mainBalance) { book.mains[row.ID] = &row.MainBalance }, query, accountIDs)
	tx.Queue(`SELECT agentpay_now()`).QueryRow(func(row pgx.Row) error {
		err := row.Scan(&book.now)
		book.now = book.now.UTC()
		return err
	})
	return book
}

// Open queues the reading of wallets that belong to the locked accounts. They are ready after the next flush.
func (b *Book) Open(tx *database.Tx, walletIDs ...string) {
	database.QueueRead(tx, func(wallet *Wallet) { b.wallets[wallet.ID] = wallet },
		`SELECT id, account_id, name, frozen, available, held, lines FROM wallets WHERE id = ANY($1::text[])`, walletIDs)
}

// Write queues the book's postings and the balances that they changed.
func (b *Book) Write(tx *database.Tx) {
	wallets, mains := map[string]*Wallet{}, map[string]*mainBalance{}
	for _, posting := range b.postings {
		if posting.WalletID != "" {
			wallets[posting.WalletID] = b.wallets[posting.WalletID]
		}
		if posting.Debit == main || posting.Credit == main {
			mains[posting.AccountID] = &mainBalance{posting.AccountID, b.Main(posting.AccountID)}
		}
	}
	insertPostings.Queue(tx, b.postings)
	updateWallets.Queue(tx, slices.Collect(maps.Values(wallets)))
	updateMains.Queue(tx, slices.Collect(maps.Values(mains)))
	b.postings = nil
}

// Posted returns the first posting made under a reference, or nil. Ask while holding the account's lock.
func Posted(ctx context.Context, tx *database.Tx, reference string) (*Posting, error) {
	var found []Posting
	if err := tx.ORM(ctx).Where("reference = ? AND leg = 0", reference).Find(&found).Error; err != nil {
		return nil, fmt.Errorf("look up reference %s: %w", reference, err)
	}
	if len(found) == 0 {
		return nil, nil
	}
	return &found[0], nil
}

// Booked reports whether a payment's money has been posted from the chain. Ask while holding the account's lock.
func Booked(ctx context.Context, tx *database.Tx, paymentID string) (bool, error) {
	posting, err := database.First[Posting](tx.ORM(ctx).Where("payment_id = ?", paymentID))
	return posting != nil, err
}

// Statement returns up to limit of a wallet's postings, newest first, after skipping the newest offset.
// The count is wallet.Lines: postings made since the wallet was read are left out.
func Statement(ctx context.Context, db *database.DB, wallet Wallet, offset, limit int) ([]Posting, error) {
	var postings []Posting
	err := db.ORM(ctx).Where("wallet_id = ? AND line <= ?", wallet.ID, wallet.Lines-int64(offset)).
		Order("line DESC").Limit(limit).Find(&postings).Error
	if err != nil {
		return nil, fmt.Errorf("read the ledger of %s: %w", wallet.ID, err)
	}
	return postings, nil
}

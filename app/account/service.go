// Package account manages users, accounts, wallets and agent keys.
package account

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	lru "github.com/hashicorp/golang-lru/v2"
	"gorm.io/gorm"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/quota"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger"
)

const (
	nameRunesMax  = 100
	knownKeysMax  = 100_000
	listedRowsMax = 10_000
)

// Service is the way in to accounts. It is safe for concurrent use.
type Service struct {
	db           *database.DB
	capabilities func(accountID string) []string
	knownKeys    *lru.Cache[string, Caller]
	// wrongKeys has the hashes of secrets that were unknown or revoked, and when each was found to be.
	wrongKeys *lru.Cache[string, time.Time]
	// refusedKeys paces the answers to secrets that are refused, and lookups bounds the queries for new ones.
	refusedKeys pace
	lookups     *quota.Pool

	readsPerSecond int
	readPaces      *lru.Cache[string, *pace]
	reading        *quota.Pool
}

// New returns a Service. Capabilities lists the ids that an account's key may be given, and readsPerSecond is each
// key's rate of reads.
func New(db *database.DB, capabilities func(accountID string) []string, readsPerSecond int) *Service {
	s := &Service{
		db: db, capabilities: capabilities, readsPerSecond: readsPerSecond,
		lookups: quota.New(2*lookupsAtOnceMax, lookupsAtOnceMax),
		reading: quota.New(readsAtOnceMax, accountReadsAtOnceMax),
	}
	// These fail only on a size below one.
	s.knownKeys, _ = lru.New[string, Caller](knownKeysMax)
	s.wrongKeys, _ = lru.New[string, time.Time](knownKeysMax)
	s.readPaces, _ = lru.New[string, *pace](knownKeysMax)
	return s
}

// change runs work under the account's lock, the one that every call takes, so its effect is immediate.
// Work is repeated after a lost connection and must take finding its own write as success.
func (s *Service) change(ctx context.Context, accountID string, work func(context.Context, *database.Tx, *ledger.Book) error) error {
	return database.Retry(ctx, func() error {
		return s.db.Transact(ctx, func(ctx context.Context, tx *database.Tx) error {
			book := ledger.Lock(tx, accountID)
			if err := tx.Flush(ctx); err != nil {
				return fmt.Errorf("lock account %s: %w", accountID, err)
			}
			if !book.Locked(accountID) {
				return refusal.New(refusal.NotFound, "there is no account %.80q", accountID)
			}
			if err := work(ctx, tx, book); err != nil {
				return err
			}
			book.Write(tx)
			return nil
		})
	})
}

// take reads one row by a column, or returns missing.
func take[Row any](orm *gorm.DB, column, value string, missing error) (Row, error) {
	var row Row
	if !utf8.ValidString(value) || strings.ContainsRune(value, 0) {
		return row, missing
	}
	err := orm.Where(column+" = ?", value).Take(&row).Error
	if errors.Is(err, gorm.ErrRecordNotFound) {
		return row, missing
	}
	return row, err
}

// CleanLabel trims a name or reference that a person typed. Control characters could repaint a terminal.
func CleanLabel(field, label string) (string, error) {
	label = strings.TrimSpace(label)
	switch {
	case label == "" || utf8.RuneCountInString(label) > nameRunesMax:
		return "", refusal.Invalid(field, "must have 1 to %d characters", nameRunesMax)
	case !utf8.ValidString(label) || strings.ContainsFunc(label, unicode.IsControl):
		return "", refusal.Invalid(field, "must be plain text on one line")
	}
	return label, nil
}

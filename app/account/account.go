package account

import (
	"context"
	"errors"
	"fmt"
	"net/mail"
	"strings"

	"golang.org/x/crypto/bcrypt"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger"
	"github.com/agentpay/agentpay/ledger/money"
)

const (
	emailBytesMax    = 254
	passwordBytesMin = 10
	// passwordBytesMax is where bcrypt stops reading.
	passwordBytesMax = 72
	passwordCost     = 12
)

// Account owns money. Its name is the e-mail address of the user who founded it.
type Account struct {
	ID          string      `json:"id"`
	Name        string      `json:"name"`
	MainBalance money.Money `json:"main_balance"`
}

// Owner describes the user who founds an account.
type Owner struct {
	Email string
	// Password may be empty, which leaves the user unable to sign in.
	Password string
	Operator bool
}

type user struct {
	ID, Email, PasswordHash string
	Operator                bool
}

type membership struct{ AccountID, UserID, Role string }

// Create makes an account and its owner.
func (s *Service) Create(ctx context.Context, owner Owner) (Account, error) {
	founder, err := newUser(owner)
	if err != nil {
		return Account{}, err
	}
	created := Account{ID: ids.New("acc"), Name: founder.Email}
	err = database.Retry(ctx, func() error {
		return s.db.Transact(ctx, func(ctx context.Context, tx *database.Tx) error {
			for _, row := range []any{&founder, &created, &membership{created.ID, founder.ID, "owner"}} {
				if err := tx.ORM(ctx).Create(row).Error; err != nil {
					return err
				}
			}
			return nil
		})
	})
	if err == nil {
		return created, nil
	}
	existing, findErr := s.Find(ctx, founder.Email)
	switch {
	case findErr != nil:
		return Account{}, fmt.Errorf("create the account: %w", err)
	case existing.ID != created.ID:
		return Account{}, refusal.Invalid("email", "%s already has an account: use it, or give another address", founder.Email)
	}
	return existing, nil
}

func newUser(owner Owner) (user, error) {
	email := normalEmail(owner.Email)
	if parsed, err := mail.ParseAddress(email); err != nil || parsed.Address != email || len(email) > emailBytesMax {
		return user{}, refusal.Invalid("email", "%.80q is not an address: write it as name@example.com", owner.Email)
	}
	founder := user{ID: ids.New("usr"), Email: email, Operator: owner.Operator}
	if owner.Password == "" {
		return founder, nil
	}
	if len(owner.Password) < passwordBytesMin || len(owner.Password) > passwordBytesMax {
		return user{}, refusal.Invalid("password", "must be %d to %d bytes long", passwordBytesMin, passwordBytesMax)
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(owner.Password), passwordCost)
	founder.PasswordHash = string(hash)
	return founder, err
}

func normalEmail(email string) string { return strings.ToLower(strings.TrimSpace(email)) }

// Find returns the account that this address founded.
func (s *Service) Find(ctx context.Context, email string) (Account, error) {
	return take[Account](s.db.ORM(ctx), "name", normalEmail(email),
		refusal.New(refusal.NotFound, "there is no account for %.80q: check the address, or create the account", email))
}

// Any reports whether there is an account yet.
func (s *Service) Any(ctx context.Context) (bool, error) {
	var found []Account
	err := s.db.ORM(ctx).Limit(1).Find(&found).Error
	return len(found) > 0, err
}

// Adjustment is the result of a credit or debit.
type Adjustment struct {
	AccountID   string      `json:"account_id"`
	Reference   string      `json:"reference"`
	Amount      money.Money `json:"amount"`
	MainBalance money.Money `json:"main_balance"`
	// Repeated is true when the reference had been posted already, so that nothing moved this time.
	Repeated bool `json:"repeated"`
}

// Credit adds to an account's main balance. A reference, if given, is posted only once for the account.
func (s *Service) Credit(ctx context.Context, accountID string, amount money.Money, reference string) (Adjustment, error) {
	return s.adjust(ctx, Adjustment{AccountID: accountID, Amount: amount, Reference: reference}, ledger.AccountCredit, (*ledger.Book).Credit)
}

// Debit takes from an account's main balance. A reference, if given, is posted only once for the account.
func (s *Service) Debit(ctx context.Context, accountID string, amount money.Money, reference string) (Adjustment, error) {
	return s.adjust(ctx, Adjustment{AccountID: accountID, Amount: amount, Reference: reference}, ledger.AccountDebit, (*ledger.Book).Debit)
}

// movement is a method of ledger.Book that moves an amount into or out of the account or wallet with this id.
type movement func(book *ledger.Book, reference, id string, amount money.Money) error

func (s *Service) adjust(ctx context.Context, change Adjustment, kind ledger.Type, move movement) (_ Adjustment, err error) {
	if change.Reference == "" {
		change.Reference = ids.New("adj")
	}
	if change.Reference, err = cleanLabel("reference", change.Reference); err != nil {
		return change, err
	}
	// The prefix keeps an operator's reference apart from other accounts' and from the gateway's own ids.
	reference := change.AccountID + ":" + change.Reference
	wrote := false
	err = s.change(ctx, change.AccountID, func(ctx context.Context, tx *database.Tx, book *ledger.Book) error {
		earlier, err := ledger.Posted(ctx, tx, reference)
		switch {
		case err != nil:
			return err
		case earlier == nil:
			wrote, err = true, move(book, reference, change.AccountID, change.Amount)
		case earlier.Type != kind || !earlier.Amount.Equal(change.Amount):
			return refusal.New(refusal.IdempotencyConflict, "reference %q was already used for an %s of %s: give a new reference",
				change.Reference, earlier.Type, earlier.Amount)
		}
		change.MainBalance, change.Repeated = book.Main(change.AccountID), !wrote
		return explainMove(err, "the main balance", change.MainBalance)
	})
	return change, err
}

// explainMove words the ledger's refusal to move money out of source.
func explainMove(err error, source string, balance money.Money) error {
	switch {
	case errors.Is(err, ledger.ErrInsufficientFunds):
		return refusal.New(refusal.InsufficientFunds, "%s is only %s: move less, or add to it first", source, balance)
	case errors.Is(err, ledger.ErrNotPositive):
		return refusal.Invalid("amount", "must be above zero")
	default:
		return err
	}
}

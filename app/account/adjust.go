package account

import (
	"cmp"
	"context"
	"errors"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger"
	"github.com/agentpay/agentpay/ledger/money"
)

// Kind says whether money changed hands outside the gateway for a credit or a debit.
type Kind string

// The two kinds.
const (
	Paid        Kind = "paid"
	Promotional Kind = "promotional"
)

// Adjustment is the operator's credit or debit of an account.
type Adjustment struct {
	AccountID string `json:"account_id"`
	// Reference, if given, is posted only once for the account.
	Reference string      `json:"reference"`
	Amount    money.Money `json:"amount"`
	Debit     bool        `json:"debit"`
	// With no Kind, a credit is promotional, and a debit has the kind of the credit that it undoes.
	Kind Kind `json:"kind"`
	// Undoes is the reference of that credit, for a debit that could be undoing either kind.
	Undoes string `json:"undoes,omitzero"`

	// Adjust sets these. Repeated means that the reference had been posted already, so nothing moved this time.
	Paid        bool         `json:"paid"`
	MainBalance money.Money  `json:"main_balance"`
	FromWallets []Withdrawal `json:"from_wallets,omitzero"`
	Repeated    bool         `json:"repeated"`
}

// Credit is Adjust for a promotional credit.
func (s *Service) Credit(ctx context.Context, accountID string, amount money.Money, reference string) (Adjustment, error) {
	return s.Adjust(ctx, Adjustment{AccountID: accountID, Amount: amount, Reference: reference})
}

// Debit is Adjust for a debit that follows the credit that it undoes.
func (s *Service) Debit(ctx context.Context, accountID string, amount money.Money, reference string) (Adjustment, error) {
	return s.Adjust(ctx, Adjustment{AccountID: accountID, Amount: amount, Reference: reference, Debit: true})
}

// Adjust credits an account's main balance, or debits any of its money that is not held.
func (s *Service) Adjust(ctx context.Context, asked Adjustment) (done Adjustment, err error) {
	if asked.Reference, err = CleanLabel("reference", cmp.Or(asked.Reference, ids.New("adj"))); err != nil {
		return asked, err
	}
	if asked.Undoes != "" && !asked.Debit {
		return asked, refusal.Invalid("undoes", "is for a debit: leave it out of a credit")
	}
	if asked.Undoes != "" {
		if asked.Undoes, err = CleanLabel("undoes", asked.Undoes); err != nil {
			return asked, err
		}
	}
	// After a lost commit the work runs again and finds its own posting, which is then no repeat.
	var posted *Adjustment
	err = s.change(ctx, asked.AccountID, func(ctx context.Context, tx *database.Tx, book *ledger.Book) error {
		done = asked
		earlier, err := findAdjustment(tx.ORM(ctx), asked.AccountID, asked.Reference)
		switch {
		case err != nil:
			return err
		case earlier == nil:
			err = done.post(ctx, tx, book)
			posted = new(done)
		case !earlier.sameAs(asked):
			return refusal.New(refusal.IdempotencyConflict,
				"reference %q was already used for another %s, of %s: give a new reference",
				asked.Reference, earlier.Type, earlier.Amount).With("field", "reference")
		case posted != nil:
			done = *posted
		default:
			done.Kind, done.Repeated = earlier.Kind, true
		}
		done.Paid, done.MainBalance = done.Kind == Paid, book.Main(asked.AccountID)
		return err
	})
	return done, err
}

// post decides the adjustment's kind, and makes its postings.
func (a *Adjustment) post(ctx context.Context, tx *database.Tx, book *ledger.Book) (err error) {
	reference, move := storedReference(a.AccountID, a.Reference), book.Credit
	if a.Debit {
		move = book.Debit
		if a.FromWallets, err = gatherInMain(ctx, tx, book, a.AccountID, a.Amount); err != nil {
			return err
		}
		if a.Kind, err = kindOfDebit(tx.ORM(ctx), *a); err != nil {
			return err
		}
	}
	if a.Undoes != "" {
		tx.Queue(`INSERT INTO undone_credits VALUES ($1, $2)`, reference, storedReference(a.AccountID, a.Undoes))
	}
	a.Kind = cmp.Or(a.Kind, Promotional)
	if a.Kind == Paid {
		tx.Queue(`INSERT INTO paid_adjustments VALUES ($1)`, reference)
	}
	return explainMove(move(reference, a.AccountID, a.Amount), "the main balance", book.Main(a.AccountID))
}

// storedReference keeps an operator's reference apart from other accounts' and from the gateway's own ids.
func storedReference(accountID, reference string) string { return accountID + ":" + reference }

// explainMove words the ledger's refusal to move money out of source.
func explainMove(err error, source string, balance money.Money) error {
	switch {
	case errors.Is(err, ledger.ErrInsufficientFunds):
		return refusal.New(refusal.InsufficientFunds, "%s is only %s: move less, or add to it first", source, balance).
			With("field", "amount")
	case errors.Is(err, ledger.ErrNotPositive):
		return refusal.Invalid("amount", "must be above zero")
	default:
		return err
	}
}

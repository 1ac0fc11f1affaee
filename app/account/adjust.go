package account

import (
	"context"
	"errors"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger"
	"github.com/agentpay/agentpay/ledger/money"
)

// Adjustment is the operator's credit or debit of a main balance.
type Adjustment struct {
	AccountID string `json:"account_id"`
	// Reference, if given, is posted only once for the account.
	Reference string      `json:"reference"`
	Amount    money.Money `json:"amount"`
	Debit     bool        `json:"debit"`
	// Paid means that money changed hands outside the gateway. Otherwise it is promotional.
	Paid bool `json:"paid"`

	// Adjust sets these. Repeated means that the reference had been posted already, so nothing moved this time.
	MainBalance money.Money `json:"main_balance"`
	Repeated    bool        `json:"repeated"`
}

// Credit is Adjust for a promotional credit.
func (s *Service) Credit(ctx context.Context, accountID string, amount money.Money, reference string) (Adjustment, error) {
	return s.Adjust(ctx, Adjustment{AccountID: accountID, Amount: amount, Reference: reference})
}

// Debit is Adjust for a promotional debit.
func (s *Service) Debit(ctx context.Context, accountID string, amount money.Money, reference string) (Adjustment, error) {
	return s.Adjust(ctx, Adjustment{AccountID: accountID, Amount: amount, Reference: reference, Debit: true})
}

// Adjust changes an account's main balance.
func (s *Service) Adjust(ctx context.Context, change Adjustment) (_ Adjustment, err error) {
	if change.Reference == "" {
		change.Reference = ids.New("adj")
	}
	if change.Reference, err = CleanLabel("reference", change.Reference); err != nil {
		return change, err
	}
	kind, move := ledger.AccountCredit, (*ledger.Book).Credit
	if change.Debit {
		kind, move = ledger.AccountDebit, (*ledger.Book).Debit
	}
	// The prefix keeps an operator's reference apart from other accounts' and from the gateway's own ids.
	reference := change.AccountID + ":" + change.Reference
	wrote := false
	err = s.change(ctx, change.AccountID, func(ctx context.Context, tx *database.Tx, book *ledger.Book) error {
		var wasPaid int64
		earlier, err := ledger.Posted(ctx, tx, reference)
		switch err = errors.Join(err, tx.ORM(ctx).Table("paid_adjustments").Where("reference = ?", reference).Count(&wasPaid).Error); {
		case err != nil:
			return err
		case earlier == nil:
			if wrote, err = true, move(book, reference, change.AccountID, change.Amount); change.Paid {
				tx.Queue(`INSERT INTO paid_adjustments VALUES ($1)`, reference)
			}
		case earlier.Type != kind || !earlier.Amount.Equal(change.Amount) || change.Paid != (wasPaid > 0):
			return refusal.New(refusal.IdempotencyConflict, "reference %q was already used for another %s, of %s: give a new reference",
				change.Reference, earlier.Type, earlier.Amount).With("field", "reference")
		}
		change.MainBalance, change.Repeated = book.Main(change.AccountID), !wrote
		if err != nil {
			return explainMove(err, "the main balance", change.MainBalance)
		}
		return nil
	})
	return change, err
}

// explainMove words the ledger's refusal to move money out of source.
func explainMove(err error, source string, balance money.Money) error {
	switch {
	case errors.Is(err, ledger.ErrInsufficientFunds):
		return refusal.New(refusal.InsufficientFunds, "%s is only %s: move less, or add to it first", source, balance).With("field", "amount")
	case errors.Is(err, ledger.ErrNotPositive):
		return refusal.Invalid("amount", "must be above zero")
	default:
		return err
	}
}

package account

import (
	"cmp"
	"context"
	"fmt"

	"gorm.io/gorm"

	"github.com/agentpay/agentpay/app/internal/outbox"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger"
	"github.com/agentpay/agentpay/ledger/money"
)

// kindOfPosting is SQL for the kind of a credit, a debit or a deposit. USDC is money that changed hands.
const kindOfPosting = `CASE WHEN type = 'deposit_credit'
	OR EXISTS (SELECT FROM paid_adjustments WHERE paid_adjustments.reference = postings.reference)
	THEN 'paid' ELSE 'promotional' END`

// Withdrawal is the part of a debit that came out of one wallet.
type Withdrawal struct {
	WalletID string      `json:"wallet_id"`
	Name     string      `json:"name"`
	Amount   money.Money `json:"amount"`
}

// gatherInMain moves what the main balance lacks of an amount out of the account's wallets. The fullest goes first,
// so that few are disturbed.
func gatherInMain(
	ctx context.Context, tx *database.Tx, book *ledger.Book, accountID string, amount money.Money,
) (taken []Withdrawal, err error) {
	lacking := amount.Sub(book.Main(accountID))
	if !lacking.IsPositive() {
		return nil, nil
	}
	var walletIDs []string
	err = tx.ORM(ctx).Table("wallets").Where("account_id = ? AND available > 0", accountID).
		Order("available DESC, id").Limit(listedRowsMax).Pluck("id", &walletIDs).Error
	book.Open(tx, walletIDs...)
	events := outbox.Open(tx, accountID)
	if err = cmp.Or(err, tx.Flush(ctx)); err != nil {
		return nil, fmt.Errorf("read the wallets: %w", err)
	}
	for _, id := range walletIDs {
		part := money.Min(lacking, book.Wallet(id).Available)
		if err := book.Withdraw(ids.New("xfr"), id, part); err != nil {
			return nil, err
		}
		events.Fell(book.Wallet(id), part, book.Now())
		taken = append(taken, Withdrawal{id, book.Wallet(id).Name, part})
		if lacking = lacking.Sub(part); lacking.IsZero() {
			events.Write(tx)
			return taken, nil
		}
	}
	return nil, refusal.New(refusal.InsufficientFunds,
		"the account has only %s that is not held for open calls: debit no more than that", amount.Sub(lacking)).
		With("field", "amount")
}

// postedAdjustment is a credit or a debit in the ledger.
type postedAdjustment struct {
	Type   ledger.Type
	Amount money.Money
	Kind   Kind
}

// findAdjustment returns nil if the reference has not been posted to the account.
func findAdjustment(orm *gorm.DB, accountID, reference string) (*postedAdjustment, error) {
	return database.First[postedAdjustment](orm.Table("postings").Select("type, amount, "+kindOfPosting+" AS kind").
		Where("reference = ?", storedReference(accountID, reference)))
}

func (p postedAdjustment) sameAs(asked Adjustment) bool {
	kind := cmp.Or(asked.Kind, Promotional)
	if asked.Debit {
		kind = cmp.Or(asked.Kind, p.Kind)
	}
	return (p.Type == ledger.AccountDebit) == asked.Debit && p.Amount.Equal(asked.Amount) && p.Kind == kind
}

func kindOfDebit(orm *gorm.DB, debit Adjustment) (Kind, error) {
	switch {
	case debit.Undoes != "":
		return kindOfUndone(orm, debit)
	case debit.Kind != "" || !debit.Amount.IsPositive():
		return debit.Kind, nil
	}
	var funds []fundsOfKind
	err := orm.Raw(`
		SELECT `+kindOfPosting+` AS kind, sum(CASE type WHEN 'account_debit' THEN -amount ELSE amount END) AS net,
			bool_or(type = 'account_credit' AND amount = ?) AS has_equal_credit
		FROM postings
		WHERE account_id = ? AND ('main' IN (debit, credit) OR type = 'deposit_credit')
			AND type IN ('account_credit', 'account_debit', 'deposit_credit')
		GROUP BY 1`, debit.Amount, debit.AccountID).Scan(&funds).Error
	if err != nil {
		return "", fmt.Errorf("sum the account's credits: %w", err)
	}
	return inferKind(funds, debit.Amount)
}

func kindOfUndone(orm *gorm.DB, debit Adjustment) (Kind, error) {
	reference, err := CleanLabel("undoes", debit.Undoes)
	if err != nil {
		return "", err
	}
	credit, err := findAdjustment(orm, debit.AccountID, reference)
	switch {
	case err != nil:
		return "", err
	case credit == nil || credit.Type != ledger.AccountCredit:
		return "", refusal.Invalid("undoes", "must be the reference of a credit to this account")
	case debit.Kind != "" && debit.Kind != credit.Kind:
		return "", refusal.Invalid("kind", "must be %s, as the credit %q was, or be left out", credit.Kind, reference)
	case credit.Amount.Less(debit.Amount):
		return "", refusal.Invalid("amount", "is more than the %s of the credit %q", credit.Amount, reference)
	}
	return credit.Kind, nil
}

// fundsOfKind is what an account has been given of one kind, less what has been taken back.
type fundsOfKind struct {
	Kind Kind
	Net  money.Money
	// HasEqualCredit means that one of the credits was for just the amount of the debit.
	HasEqualCredit bool
}

// inferKind finds the one kind that a debit can be undoing. It never guesses, since that would misstate the money
// that the operator has received.
func inferKind(funds []fundsOfKind, amount money.Money) (Kind, error) {
	var covering, matching []Kind
	for _, each := range funds {
		if each.Net.Less(amount) {
			continue
		}
		covering = append(covering, each.Kind)
		if each.HasEqualCredit {
			matching = append(matching, each.Kind)
		}
	}
	switch {
	case len(covering) == 1:
		return covering[0], nil
	case len(matching) == 1:
		return matching[0], nil
	case len(covering) == 0:
		return "", refusal.Invalid("kind", "is needed, since this is more than the account was given of either kind: "+
			"debit the paid and the promotional part apart")
	}
	return "", refusal.Invalid("kind", "is needed, since the account has both paid and promotional money: "+
		"say which, or name the credit that this undoes")
}

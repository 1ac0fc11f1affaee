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

// kindOfPosting is SQL for the kind of a posting that brings money in or takes it out. USDC is money that changed
// hands, whether it came as a deposit, as a payer's credit or as the refund of a call.
const kindOfPosting = `CASE WHEN type IN ('deposit_credit', 'refund')
	OR starts_with(postings.reference, account_id || '` + PayerCreditReference + `pay_')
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
	if !debit.Amount.IsPositive() {
		return debit.Kind, nil
	}
	funds, err := fundsByKind(orm, debit.AccountID, debit.Amount)
	switch {
	case err != nil:
		return "", err
	case debit.Undoes != "":
		return kindOfUndone(orm, debit, funds)
	case debit.Kind != "":
		return debit.Kind, checkKindCovers(funds, debit)
	}
	return inferKind(funds, debit.Amount)
}

// fundsByKind leaves out the refund of a call that a wallet paid for, since that money was counted when it came in.
func fundsByKind(orm *gorm.DB, accountID string, debited money.Money) (funds []fundsOfKind, err error) {
	err = orm.Raw(`
		SELECT `+kindOfPosting+` AS kind, sum(CASE type WHEN 'account_debit' THEN -amount ELSE amount END) AS net,
			bool_or(type = 'account_credit' AND amount = ?) AS has_equal_credit
		FROM postings
		WHERE account_id = ? AND ('main' IN (debit, credit) OR type = 'deposit_credit')
			AND (type IN ('account_credit', 'account_debit', 'deposit_credit') OR type = 'refund' AND 'x402' =
				(SELECT source FROM invocations WHERE invocations.id = split_part(postings.reference, ':', 2)))
		GROUP BY 1`, debited, accountID).Scan(&funds).Error
	if err != nil {
		return nil, fmt.Errorf("sum the account's credits: %w", err)
	}
	return funds, nil
}

// netOf is what can still be taken back of a kind.
func netOf(funds []fundsOfKind, kind Kind) money.Money {
	for _, each := range funds {
		if each.Kind == kind {
			return money.Max(each.Net, money.Zero)
		}
	}
	return money.Zero
}

// checkKindCovers refuses a debit that would really take the other kind. Once none of that is left any debit passes,
// so that no money is ever out of reach.
func checkKindCovers(funds []fundsOfKind, debit Adjustment) error {
	other := Paid
	if debit.Kind == Paid {
		other = Promotional
	}
	left := netOf(funds, debit.Kind)
	if left.Less(debit.Amount) && netOf(funds, other).IsPositive() {
		return refusal.Invalid("kind", "cannot be %s for more than the %s of it that is left to take back: "+
			"debit the rest as %s", debit.Kind, left.Display(), other)
	}
	return nil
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

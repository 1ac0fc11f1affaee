package report

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"gorm.io/gorm"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/ledger"
	"github.com/agentpay/agentpay/ledger/money"
)

const (
	exportedAtOnce = 2000
	// apartFromCalls is the condition of an index.
	apartFromCalls = `('main' IN (debit, credit) OR type = 'deposit_credit')`
)

// Period runs from Since up to Until. The zero Period is all time.
type Period struct{ Since, Until time.Time }

func (p Period) values(accountID string) map[string]any {
	return map[string]any{"account": accountID, "since": p.Since, "until": cmp.Or(p.Until, endOfTime)}
}

// Statement is how an account's money, in its main balance and all its wallets, changed in a period.
// Closing = Opening + Credits - Debits + Deposits + Refunds - Charges.
type Statement struct {
	Opening  money.Money `json:"opening"`
	Credits  money.Money `json:"credits"`
	Debits   money.Money `json:"debits"`
	Deposits money.Money `json:"deposits"`
	Refunds  money.Money `json:"refunds"`
	Charges  money.Money `json:"charges"`
	Closing  money.Money `json:"closing"`
	// Balances begins with the main one, which has no id.
	Balances []Balance `json:"balances" gorm:"-"`
}

// Balance is the main balance or a wallet, with its held money, at both ends of a period.
type Balance struct {
	ID        string      `json:"wallet_id,omitzero"`
	Name      string      `json:"name"`
	Opening   money.Money `json:"opening"`
	Closing   money.Money `json:"closing"`
	FirstLine int64       `json:"-"`
	LastLine  int64       `json:"-"`
}

func walletsOver(tx *gorm.DB, values map[string]any) (wallets []Balance, err error) {
	err = tx.Raw(`
		SELECT id, name, before + 1 AS first_line, last AS last_line,
			coalesce((SELECT available_after + held_after FROM postings WHERE wallet_id = wallets.id AND line = before), 0) AS opening,
			coalesce((SELECT available_after + held_after FROM postings WHERE wallet_id = wallets.id AND line = last), 0) AS closing
		FROM wallets, wallet_line_before(id, lines, @since) before, wallet_line_before(id, lines, @until) last
		WHERE account_id = @account ORDER BY id`, values).Scan(&wallets).Error
	return wallets, err
}

// Statement reads one snapshot. Charges are what the wallets lost to nothing else, which spares summing every call.
func (r Reports) Statement(ctx context.Context, accountID string, period Period) (s Statement, err error) {
	var main struct{ Statement }
	var wallets []Balance
	err = r.DB.Snapshot(ctx, func(ctx context.Context, tx *database.Tx) (err error) {
		if wallets, err = walletsOver(tx.ORM(ctx), period.values(accountID)); err != nil {
			return err
		}
		return tx.ORM(ctx).Raw(`
			SELECT coalesce(sum(change) FILTER (WHERE NOT during), 0) AS opening, coalesce(sum(change), 0) AS closing,
				coalesce(sum(amount) FILTER (WHERE during AND type = 'account_credit'), 0) AS credits,
				coalesce(sum(amount) FILTER (WHERE during AND type = 'account_debit'), 0) AS debits,
				coalesce(sum(amount) FILTER (WHERE during AND type = 'deposit_credit'), 0) AS deposits,
				coalesce(sum(amount) FILTER (WHERE during AND type = 'refund'), 0) AS refunds
			FROM postings, LATERAL (SELECT created_at >= @since AS during, CASE 'main' WHEN credit THEN amount WHEN debit THEN -amount END AS change) main
			WHERE account_id = @account AND created_at < @until AND `+apartFromCalls, period.values(accountID)).Scan(&main).Error
	})
	if err != nil {
		return s, fmt.Errorf("read the statement: %w", err)
	}
	s = main.Statement
	s.Balances = append([]Balance{{Name: "Main balance", Opening: s.Opening, Closing: s.Closing}}, wallets...)
	for _, wallet := range wallets {
		s.Opening, s.Closing = s.Opening.Add(wallet.Opening), s.Closing.Add(wallet.Closing)
	}
	s.Charges = s.Opening.Add(s.Credits).Sub(s.Debits).Add(s.Deposits).Add(s.Refunds).Sub(s.Closing)
	return s, nil
}

// Line is a posting as people see it, with what it did to each balance.
type Line struct {
	ID             int64        `json:"id"`
	Type           ledger.Type  `json:"type"`
	Reference      string       `json:"reference"`
	Amount         money.Money  `json:"amount"`
	AccountID      string       `json:"account_id"`
	AccountName    string       `json:"-"`
	WalletID       string       `json:"wallet_id,omitzero"`
	WalletName     string       `json:"-"`
	Line           int64        `json:"line,omitzero"`
	Main           money.Money  `json:"main_change"`
	Available      money.Money  `json:"available_change"`
	Held           money.Money  `json:"held_change"`
	AvailableAfter *money.Money `json:"available_after,omitempty"`
	HeldAfter      *money.Money `json:"held_after,omitempty"`
	Paid           bool         `json:"paid,omitzero"`
	CreatedAt      time.Time    `json:"created_at"`
}

// lines takes an operator's reference without the prefix that keeps it apart from other accounts'.
func lines(orm *gorm.DB) *gorm.DB {
	return orm.Table("postings").Select(`id, type, regexp_replace(reference, '^(acc_[0-9a-f]{32}|refund):', '') AS reference, amount, account_id, wallet_id, line,
		available_after, held_after, created_at, (SELECT name FROM wallets WHERE wallets.id = wallet_id) AS wallet_name,
		debit <> 'held' AND credit <> 'held' AND EXISTS (SELECT FROM paid_adjustments WHERE paid_adjustments.reference = postings.reference) AS paid,
		CASE 'main' WHEN credit THEN amount WHEN debit THEN -amount ELSE 0 END AS main,
		CASE 'available' WHEN credit THEN amount WHEN debit THEN -amount ELSE 0 END AS available,
		CASE 'held' WHEN credit THEN amount WHEN debit THEN -amount ELSE 0 END AS held`)
}

// WalletLines returns a page of a wallet's postings below a line, if not zero, newest first.
func (r Reports) WalletLines(ctx context.Context, walletID string, before int64) (page []Line, err error) {
	err = lines(r.DB.ORM(ctx)).Where("wallet_id = ? AND line < ?", walletID, cmp.Or(before, math.MaxInt64)).Order("line DESC").Limit(PageSize).Scan(&page).Error
	return page, err
}

// OfMain is the Kind of the postings that changed a main balance. Their total is that change alone.
const OfMain = "main"

// Funding picks among the postings that are not calls'. Kind is a posting's type, "paid", "promotional" or OfMain, or
// empty for all.
type Funding struct {
	AccountID, Kind string
	Period
}

// FundingLines returns a page below an id if not zero, newest first.
func (r Reports) FundingLines(ctx context.Context, filter Funding, before int64) (page []Line, err error) {
	position := "id"
	if filter.AccountID == "" {
		position = "id + 0" // Adding 0 keeps the planner from walking every posting in order of id.
	}
	err = filter.pick(r.DB.ORM(ctx)).Select(`*, (SELECT name FROM accounts WHERE id = account_id) AS account_name`).
		Where(position+" < ?", cmp.Or(before, math.MaxInt64)).Order(position + " DESC").Limit(PageSize).Scan(&page).Error
	return page, err
}

// FundingTotal is how many postings a Funding picks, and what they added to the money of their accounts.
type FundingTotal struct {
	Postings int64       `json:"postings"`
	Net      money.Money `json:"net"`
}

// FundingTotal sums all the pages of FundingLines.
func (r Reports) FundingTotal(ctx context.Context, filter Funding) (total FundingTotal, err error) {
	change := "main + available + held"
	if filter.Kind == OfMain {
		change = "main"
	}
	err = filter.pick(r.DB.ORM(ctx)).Select(`count(*) AS postings, coalesce(sum(` + change + `), 0) AS net`).
		Scan(&total).Error
	return total, err
}

// pick leaves out money that only moved inside an account, unless the filter names one.
func (f Funding) pick(orm *gorm.DB) *gorm.DB {
	inPeriod := lines(orm).Where(`created_at >= @since AND created_at < @until AND `+apartFromCalls, f.values(""))
	picked, adjustments := orm.Table("(?) found", inPeriod), []ledger.Type{ledger.AccountCredit, ledger.AccountDebit}
	if f.AccountID != "" {
		picked = picked.Where("account_id = ?", f.AccountID)
	} else {
		picked = picked.Where("type IN ?", append(adjustments, ledger.DepositCredit))
	}
	switch f.Kind {
	case "":
		return picked
	case OfMain:
		return picked.Where("main <> 0")
	case "paid", "promotional":
		return picked.Where("type IN ? AND paid = ?", adjustments, f.Kind == "paid")
	}
	return picked.Where("type = ?", f.Kind)
}

// CallLines returns a call's postings, its refund among them.
func (r Reports) CallLines(ctx context.Context, id string) (found []Line, err error) {
	err = lines(r.DB.ORM(ctx)).Where("postings.reference IN (?, ?)", id, "refund:"+id).Order("id").Scan(&found).Error
	return found, err
}

// ExportLines passes on every posting of a period that changed one of an account's balances, from one snapshot:
// the main balance's own, and then each wallet's.
func (r Reports) ExportLines(ctx context.Context, accountID string, period Period, each func(Line) error) error {
	return r.DB.Snapshot(ctx, func(ctx context.Context, tx *database.Tx) error {
		values := period.values(accountID)
		wallets, err := walletsOver(tx.ORM(ctx), values)
		if err == nil {
			err = eachChunk(each, func(last Line) *gorm.DB {
				return lines(tx.ORM(ctx)).Where(`account_id = @account AND wallet_id IS NULL AND created_at >= @since AND created_at < @until AND `+apartFromCalls, values).
					Where("id > ?", last.ID).Order("id")
			})
		}
		for _, wallet := range wallets {
			err = cmp.Or(err, eachChunk(each, func(last Line) *gorm.DB {
				return lines(tx.ORM(ctx)).Where("wallet_id = ? AND line BETWEEN ? AND ?", wallet.ID, max(last.Line+1, wallet.FirstLine), wallet.LastLine).Order("line")
			}))
		}
		return err
	})
}

func eachChunk(each func(Line) error, after func(Line) *gorm.DB) error {
	for last := (Line{}); ; {
		var chunk []Line
		if err := after(last).Limit(exportedAtOnce).Scan(&chunk).Error; err != nil || len(chunk) == 0 {
			return err
		}
		for _, last = range chunk {
			if err := each(last); err != nil {
				return err
			}
		}
	}
}

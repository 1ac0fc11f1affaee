package dashboard

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/report"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger/money"
)

const (
	monthLayout    = "2006-01"
	longJobTimeMax = 10 * time.Minute
)

func monthOf(first time.Time) report.Period {
	return report.Period{Since: first, Until: first.AddDate(0, 1, 0)}
}

// statementMonth is the month that the request names, or else this one.
func (r *request) statementMonth() (month report.Period, today time.Time, err error) {
	today, todayErr := r.reports.Today(r.ctx)
	first, err := r.date("month", monthLayout)
	return monthOf(cmp.Or(first, today.AddDate(0, 0, 1-today.Day()))), today, errors.Join(err, todayErr)
}

func (r *request) statement() (data, error) {
	month, today, err := r.statementMonth()
	if err != nil {
		return nil, err
	}
	statement, statementErr := r.reports.Statement(r.ctx, r.account.ID, month)
	usage, err := r.reports.Usage(r.ctx, r.account.ID, month.Since, month.Until.AddDate(0, 0, -1))
	shown := data{
		"month": month.Since.Format(monthLayout), "title": month.Since.Format("January 2006"), "statement": statement, "usage": usage,
		"earlier": month.Since.AddDate(0, -1, 0).Format(monthLayout),
	}
	if !month.Until.After(today) {
		shown["later"] = month.Until.Format(monthLayout)
	}
	return shown, errors.Join(statementErr, err)
}

// exportStatement has a row for each line of the statement. The first six add up to the seventh.
func (r *request) exportStatement() (data, error) {
	month, _, err := r.statementMonth()
	if err != nil {
		return nil, err
	}
	statement, err := r.reports.Statement(r.ctx, r.account.ID, month)
	if err != nil {
		return nil, err
	}
	name := month.Since.Format(monthLayout)
	const columns = "account month line wallet_id balance amount"
	return nil, r.export("statement-"+name, columns, func(write func(...string) error) error {
		row := func(line string, of report.Balance, amount money.Money) error {
			return write(asText(r.account.Name), name, line, of.ID, asText(of.Name), amount.String())
		}
		var whole report.Balance
		err := errors.Join(
			row("opening", whole, statement.Opening),
			row("credits", whole, statement.Credits),
			row("deposits", whole, statement.Deposits),
			row("refunds", whole, statement.Refunds),
			row("debits", whole, money.Zero.Sub(statement.Debits)),
			row("charges", whole, money.Zero.Sub(statement.Charges)),
			row("closing", whole, statement.Closing))
		for _, each := range statement.Balances {
			err = cmp.Or(err, row("opening_balance", each, each.Opening), row("closing_balance", each, each.Closing))
		}
		return err
	})
}

// month is all time if the request names none.
func (r *request) month() (report.Period, error) {
	first, err := r.date("month", monthLayout)
	if first.IsZero() {
		return report.Period{}, err
	}
	return monthOf(first), nil
}

func (r *request) exportLedger() (data, error) {
	period, err := r.month()
	if err != nil {
		return nil, err
	}
	const columns = "time posting type reference wallet_id wallet amount main_change available_change held_change"
	return nil, r.export("ledger-"+cmp.Or(r.c.QueryParam("month"), "all"), columns, func(write func(...string) error) error {
		return r.reports.ExportLines(r.ctx, r.account.ID, period, func(line report.Line) error {
			return write(stamp(line.CreatedAt), strconv.FormatInt(line.ID, 10), string(line.Type), asText(line.Reference), line.WalletID, asText(line.WalletName),
				line.Amount.String(), line.Main.String(), line.Available.String(), line.Held.String())
		})
	})
}

func (r *request) exportCalls() (data, error) {
	filter, err := r.filter()
	if err != nil {
		return nil, err
	}
	const columns = "time id capability status error_code billing_status source reserved charged refunded key_id key " +
		"wallet_id idempotency_key request_id verdict account_id"
	return nil, r.export("calls", columns, func(write func(...string) error) error {
		return r.reports.ExportCalls(r.ctx, filter, func(call report.Call) error {
			return write(stamp(call.CreatedAt), call.ID, call.Endpoint, call.Status, call.ErrorCode, call.Billing, call.Source,
				call.Reserved.String(), call.Charged.String(), call.Refunded.String(), call.KeyID, asText(call.KeyName),
				call.WalletID, asText(call.IdempotencyKey), call.RequestID, call.Verdict, call.AccountID)
		})
	})
}

func (r *request) export(name, columns string, rows func(write func(...string) error) error) error {
	return r.longJob(func() error {
		header := r.c.Response().Header()
		header.Set(echo.HeaderContentType, "text/csv; charset=utf-8")
		header.Set(echo.HeaderContentDisposition, fmt.Sprintf(`attachment; filename="agentpay-%s.csv"`, name))
		file := csv.NewWriter(r.c.Response())
		// Excel reads UTF-8 only after a byte order mark.
		err := file.Write(strings.Fields("\ufeff" + columns))
		if err = cmp.Or(err, rows(func(cells ...string) error { return file.Write(cells) })); err != nil {
			header.Del(echo.HeaderContentType)
			header.Del(echo.HeaderContentDisposition)
			return err
		}
		file.Flush()
		return file.Error()
	})
}

// longJob gives work more time than a page has, if few others are at it.
func (r *request) longJob(work func() error) error {
	select {
	case r.longJobs <- struct{}{}:
		defer func() { <-r.longJobs }()
	default:
		return refusal.New(refusal.RateLimited, "other exports or audits are running: try again when they have finished")
	}
	_ = http.NewResponseController(r.c.Response()).SetWriteDeadline(time.Now().Add(longJobTimeMax)) // Failing that, the usual bound holds.
	whole := r.ctx
	bounded, cancel := context.WithTimeout(whole, longJobTimeMax)
	defer func() { cancel(); r.ctx = whole }()
	r.ctx = bounded
	return work()
}

func stamp(moment time.Time) string { return moment.UTC().Format("2006-01-02T15:04:05.000Z") }

// formulaStart is where a spreadsheet could begin a formula: at the start of a cell, or after what some take for its end.
var formulaStart = regexp.MustCompile(`(^|[;\t])([\s"]*[=+\-@＝＋－＠])`)

// asText keeps what a user wrote from being run by a spreadsheet.
func asText(cell string) string { return formulaStart.ReplaceAllString(cell, "$1'$2") }

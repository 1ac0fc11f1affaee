package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/agentpay/agentpay/app/journal"
	"github.com/agentpay/agentpay/app/report"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger"
	"github.com/agentpay/agentpay/ledger/money"
)

const recentCalls = 6

var spans = []int{7, 30, 90}

func (r *request) home() (data, error) {
	if !r.api && len(r.seats) > 0 {
		return nil, redirect(pagesPrefix + "/accounts/" + r.currentSeat().ID)
	}
	return data{"user": r.user, "accounts": r.seats}, nil
}

// usage sums the last days of the account, or with none of all accounts.
func (r *request) usage() (report.Usage, error) {
	days, _ := strconv.Atoi(cmp.Or(r.c.QueryParam("days"), "30"))
	if !slices.Contains(spans, days) {
		return report.Usage{}, refusal.Invalid("days", "must be one of %v", spans)
	}
	today, err := r.reports.Today(r.ctx)
	if err != nil {
		return report.Usage{}, err
	}
	return r.reports.Usage(r.ctx, r.account.ID, today.AddDate(0, 0, 1-days), today)
}

func (r *request) overview() (data, error) {
	usage, usageErr := r.usage()
	wallets, walletsErr := r.Accounts.Wallets(r.ctx, r.account.ID)
	keys, keysErr := r.Accounts.Keys(r.ctx, r.account.ID)
	calls, _, callsErr := r.reports.Calls(r.ctx, report.Filter{AccountID: r.account.ID}, "")
	available, held := sumWallets(wallets)
	return data{
		"account": r.account, "available": available, "held": held, "wallets": len(wallets), "keys": len(keys),
		"usage": usage, "recent_calls": calls[:min(len(calls), recentCalls)],
	}, errors.Join(usageErr, walletsErr, keysErr, callsErr)
}

func sumWallets(wallets []ledger.Wallet) (available, held money.Money) {
	for _, wallet := range wallets {
		available, held = available.Add(wallet.Available), held.Add(wallet.Held)
	}
	return available, held
}

func (r *request) log() (data, error) {
	changes, err := r.journal.List(r.ctx, r.account.ID, r.c.QueryParam("before"), report.PageSize)
	return data{"changes": changes, "next": nextAfter(changes, func(last journal.Change) any { return last.ID })}, err
}

// nextAfter is where the page after a full one begins, and is empty after any other.
func nextAfter[Row any](page []Row, position func(Row) any) string {
	if len(page) < report.PageSize {
		return ""
	}
	return fmt.Sprint(position(page[len(page)-1]))
}

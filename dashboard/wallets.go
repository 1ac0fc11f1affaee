package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/report"
	"github.com/agentpay/agentpay/ledger"
	"github.com/agentpay/agentpay/ledger/money"
)

func (r *request) wallets() (data, error) {
	wallets, walletsErr := r.Accounts.Wallets(r.ctx, r.account.ID)
	funding, err := r.funding()
	delete(funding, "total") // Here it would pass for the wallets' own.
	return merged(funding, data{"main_balance": r.account.MainBalance, "wallets": wallets}), errors.Join(walletsErr, err)
}

// funding lists the postings that are not calls', of the account in the path or with none of all.
func (r *request) funding() (data, error) {
	period, err := r.month()
	if err != nil {
		return nil, err
	}
	filter := report.Funding{AccountID: r.account.ID, Kind: r.c.QueryParam("kind"), Period: period}
	lines, linesErr := r.reports.FundingLines(r.ctx, filter, r.position())
	total, totalErr := r.reports.FundingTotal(r.ctx, filter)
	next := nextAfter(lines, func(last report.Line) any { return last.ID })
	shown := data{"funding": lines, "next": next, "total": total}
	if filter.Kind == report.OfMain && filter.AccountID != "" {
		statement, err := r.reports.Statement(r.ctx, filter.AccountID, period)
		if err != nil {
			return nil, err
		}
		shown["main_balance"] = statement.Balances[0]
	}
	return shown, errors.Join(linesErr, totalErr)
}

func (r *request) createWallet() (outcome, error) {
	amount, err := r.optionalAmount("amount")
	if err != nil {
		return outcome{}, err
	}
	wallet, err := r.Accounts.CreateWallet(r.ctx, r.account.ID, r.form.Get("name"), *cmp.Or(amount, &money.Zero))
	return outcome{
		summary:  fmt.Sprintf("Created the wallet “%s” with %s.", wallet.Name, wallet.Available.Display()),
		location: r.at("/wallets/" + wallet.ID), data: data{"wallet": wallet},
	}, err
}

func (r *request) walletPage() (data, error) {
	lines, linesErr := r.reports.WalletLines(r.ctx, r.wallet.ID, r.position())
	deposits, depositsErr := r.reports.Deposits(r.ctx, r.wallet.ID, r.c.QueryParam("deposits_before"))
	keys, err := r.Accounts.Keys(r.ctx, r.account.ID)
	return data{
		"wallet": r.wallet, "network": r.Network, "keys": slices.DeleteFunc(keys, func(key account.Key) bool { return key.WalletID != r.wallet.ID }),
		"ledger": lines, "next": nextAfter(lines, func(last report.Line) any { return last.Line }),
		"deposits": deposits, "deposits_next": nextAfter(deposits, func(last report.Deposit) any { return last.ID }),
	}, errors.Join(linesErr, depositsErr, err)
}

func (r *request) fund() (outcome, error) {
	return r.move("Moved %s from the main balance to “%s”.", r.Accounts.Fund)
}

func (r *request) withdraw() (outcome, error) {
	return r.move("Moved %s from “%s” to the main balance.", r.Accounts.Withdraw)
}

func (r *request) move(summary string, move func(context.Context, string, money.Money) (ledger.Wallet, error)) (outcome, error) {
	amount, err := r.amount()
	if err != nil {
		return outcome{}, err
	}
	wallet, err := move(r.ctx, r.wallet.ID, amount)
	return outcome{summary: fmt.Sprintf(summary, amount.Display(), wallet.Name), data: data{"wallet": wallet}}, err
}

func (r *request) freezeWallet() (outcome, error) {
	wallet, err := r.Accounts.Freeze(r.ctx, r.wallet.ID)
	return outcome{summary: fmt.Sprintf("Froze the wallet “%s”.", wallet.Name), data: data{"wallet": wallet}}, err
}

func (r *request) unfreezeWallet() (outcome, error) {
	wallet, err := r.Accounts.Unfreeze(r.ctx, r.wallet.ID)
	return outcome{summary: fmt.Sprintf("Unfroze the wallet “%s”.", wallet.Name), data: data{"wallet": wallet}}, err
}

package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/report"
	"github.com/agentpay/agentpay/capabilities/finding"
)

// filter picks among the calls of the account in the path, or with none among all.
func (r *request) filter() (report.Filter, error) {
	from, fromErr := r.date("from", time.DateOnly)
	to, toErr := r.date("to", time.DateOnly)
	charged, err := r.date("charged_in", monthLayout)
	filter := report.Filter{
		AccountID: r.account.ID, KeyID: r.c.QueryParam("key"), WalletID: r.c.QueryParam("wallet"), Since: from,
		Endpoint: r.c.QueryParam("capability"), Status: r.c.QueryParam("status"), Source: r.c.QueryParam("source"),
	}
	if !to.IsZero() {
		filter.Until = to.AddDate(0, 0, 1)
	}
	if !charged.IsZero() {
		filter.ChargedIn = monthOf(charged)
	}
	if r.user.Operator {
		filter.Provider = r.c.QueryParam("provider")
		filter.TriedOn, filter.FailedOn = r.c.QueryParam("tried_on"), r.c.QueryParam("failed_on")
	}
	return filter, cmp.Or(fromErr, toErr, err)
}

func (r *request) calls() (data, error) {
	filter, err := r.filter()
	if err != nil {
		return nil, err
	}
	calls, next, err := r.reports.Calls(r.ctx, filter, r.c.QueryParam("before"))
	if err != nil {
		return nil, err
	}
	total, err := r.total(filter)
	shown := data{"calls": calls, "next": next, "total": total}
	if r.api || err != nil {
		return shown, err
	}
	choices, err := r.filterChoices(filter)
	return merged(shown, choices), err
}

func (r *request) total(filter report.Filter) (total report.Total, err error) {
	if r.c.QueryParam("total") != "all" {
		return r.reports.Total(r.ctx, filter)
	}
	err = r.longJob(func() (err error) {
		total, err = r.reports.WholeTotal(r.ctx, filter)
		return err
	})
	return total, err
}

// filterChoices always include what the filter has now, or pressing Filter would widen it unseen.
func (r *request) filterChoices(filter report.Filter) (data, error) {
	endpoints := r.Catalog.For(r.account.ID).IDs()
	if filter.Endpoint != "" && !slices.Contains(endpoints, filter.Endpoint) {
		endpoints = append(slices.Clip(endpoints), filter.Endpoint)
	}
	keys, err := r.Accounts.Keys(r.ctx, r.account.ID)
	if filter.KeyID != "" && !slices.ContainsFunc(keys, func(key account.Key) bool { return key.ID == filter.KeyID }) {
		named := account.Key{ID: filter.KeyID, Name: short(filter.KeyID)}
		if key, err := r.Accounts.Key(r.ctx, filter.KeyID); err == nil && key.AccountID == r.account.ID {
			named = key
		}
		keys = append(keys, named)
	}
	return data{
		"statuses": report.Statuses, "capabilities": endpoints, "keys": keys, "everyone": r.account.ID == "",
		"export": query(r.c.Request().URL.Path+".csv?"+r.c.QueryParams().Encode(), "before", "", "total", ""),
	}, err
}

func (r *request) callPage() (data, error) {
	if !r.user.Operator {
		r.call.Upstream = nil
	}
	lines, linesErr := r.reports.CallLines(r.ctx, r.call.ID)
	key, err := r.Accounts.Key(r.ctx, r.call.KeyID)
	shown := data{"call": r.call, "postings": lines, "key": key}
	if !r.api {
		found := finding.Of(r.call.Endpoint, r.call.Result)
		shown["verdict"], shown["reasons"] = cmp.Or(r.call.Verdict, found.Verdict), found.Reasons
		shown["rendering"] = renderResult(r.call.Result, r.PublicURL)
	}
	return shown, errors.Join(linesErr, err)
}

func (r *request) refund() (outcome, error) {
	call, err := r.Invocations.Refund(r.ctx, r.call.ID)
	summary := fmt.Sprintf("Refunded %s for %s.", call.Billing.Refunded.Display(), call.ID)
	if r.call.Billing.Refunded.IsPositive() {
		summary = call.ID + " had been refunded before, so nothing moved."
	}
	return outcome{summary: summary, data: data{"call": call}}, err
}

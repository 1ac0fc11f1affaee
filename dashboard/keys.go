package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/report"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger"
	"github.com/agentpay/agentpay/ledger/money"
)

type keyLine struct {
	account.Key
	WalletName string      `json:"wallet_name"`
	TodayUsed  money.Money `json:"today_used"`
}

func (r *request) keyLines() ([]keyLine, error) {
	keys, keysErr := r.Accounts.Keys(r.ctx, r.account.ID)
	wallets, walletsErr := r.Accounts.Wallets(r.ctx, r.account.ID)
	spent, err := r.reports.SpentToday(r.ctx, r.account.ID)
	names := map[string]string{}
	for _, wallet := range wallets {
		names[wallet.ID] = wallet.Name
	}
	lines := make([]keyLine, len(keys))
	for i, key := range keys {
		lines[i] = keyLine{key, names[key.WalletID], spent[key.ID]}
	}
	return lines, errors.Join(keysErr, walletsErr, err)
}

func (r *request) keys() (data, error) {
	lines, linesErr := r.keyLines()
	today, err := r.reports.Today(r.ctx)
	runs, runsErr := r.reports.Runs(r.ctx, r.account.ID, "")
	return data{"keys": lines, "today": today.Format(time.DateOnly), "runs": runs}, errors.Join(linesErr, runsErr, err)
}

// keyChoices lists a disabled capability only for a key that has it, so that saving the form does not drop it.
func (r *request) keyChoices() (data, error) {
	wallets, err := r.Accounts.Wallets(r.ctx, r.account.ID)
	return data{"wallets": wallets, "key": r.key, "capabilities": slices.DeleteFunc(r.Catalog.For(r.account.ID).All(), func(entry capabilities.Description) bool {
		return entry.UnavailableReason == capabilities.EndpointDisabled && !slices.Contains(r.key.Capabilities, entry.ID)
	})}, err
}

// spendLimits are the lowest that a key and those above it have.
type spendLimits struct {
	Daily    *money.Money `json:"daily_limit,omitempty"`
	Monthly  *money.Money `json:"monthly_limit,omitempty"`
	Lifetime *money.Money `json:"lifetime_limit,omitempty"`
}

func (r *request) lowestLimits() (lowest spendLimits, err error) {
	lower := func(limit, other *money.Money) *money.Money {
		if limit == nil || other != nil && other.Less(*limit) {
			return other
		}
		return limit
	}
	for _, id := range append(slices.Clip(r.key.Ancestors), r.key.ID) {
		key, err := r.Accounts.Key(r.ctx, id)
		if err != nil {
			return lowest, err
		}
		lowest.Daily = lower(lowest.Daily, key.DailyLimit)
		lowest.Monthly = lower(lowest.Monthly, key.MonthlyLimit)
		lowest.Lifetime = lower(lowest.Lifetime, key.LifetimeLimit)
	}
	return lowest, nil
}

// keyPage shows the key as the keys above it leave it. Its form edits "own", which is the key as it is stored.
func (r *request) keyPage() (data, error) {
	choices, choicesErr := r.keyChoices()
	wallet, walletErr := r.Accounts.Wallet(r.ctx, r.key.WalletID)
	spent, usedErr := r.Invocations.Spent(r.ctx, r.key.ID)
	inForce, keyErr := account.KeyInForce(r.DB.ORM(r.ctx), r.key.ID)
	lowest, limitsErr := r.lowestLimits()
	runs, runsErr := r.reports.Runs(r.ctx, r.account.ID, r.key.ID)
	today, todayErr := r.reports.Today(r.ctx)
	calls, _, err := r.reports.Calls(r.ctx, report.Filter{AccountID: r.account.ID, KeyID: r.key.ID}, "")
	used := spent[r.key.ID]
	shown := data{
		"key": keyLine{inForce, wallet.Name, used.Day}, "own": r.key, "status": inForce.Status, "lowest_limits": lowest,
		"month_used": used.Month, "total_used": used.Total, "runs": runs, "wallet_frozen": wallet.Frozen,
		"today": today.Format(time.DateOnly), "recent_calls": calls[:min(len(calls), recentCalls)],
	}
	if !r.api {
		shown["capabilities"], shown["seen"] = choices["capabilities"], keyForm(r.key).Encode()
		shown["month"] = today.AddDate(0, 0, 1-today.Day()).Format(time.DateOnly)
		shown["allows_all"] = inForce.Capabilities == nil
	}
	return shown, errors.Join(choicesErr, walletErr, usedErr, keyErr, limitsErr, runsErr, todayErr, err)
}

// keyForm is a key as the fields of its form hold it.
func keyForm(key account.Key) url.Values {
	fields := url.Values{
		"name": {key.Name}, "scope": {"all"}, "expires_at": {typedTime(key.ExpiresAt)},
		"daily_limit": {typed(key.DailyLimit)}, "monthly_limit": {typed(key.MonthlyLimit)},
		"lifetime_limit": {typed(key.LifetimeLimit)}, "max_charge": {typed(key.MaxCharge)},
	}
	if key.Capabilities != nil {
		fields["scope"], fields["capabilities"] = []string{"some"}, key.Capabilities
	}
	if key.Delegate {
		fields.Set("delegate", "true")
	}
	return fields
}

// policy changes only what the request names. A page's form names everything.
func (r *request) policy(policy account.Policy) (_ account.Policy, err error) {
	for field, limit := range map[string]**money.Money{
		"daily_limit": &policy.DailyLimit, "monthly_limit": &policy.MonthlyLimit, "lifetime_limit": &policy.LifetimeLimit, "max_charge": &policy.MaxCharge,
	} {
		if r.form.Has(field) && err == nil {
			*limit, err = r.optionalAmount(field)
		}
	}
	// A page's field has no seconds, and saving it unchanged must not move the expiry.
	if typed := r.form.Get("expires_at"); r.form.Has("expires_at") && typed != typedTime(policy.ExpiresAt) && err == nil {
		policy.ExpiresAt, err = account.ParseExpiry(typed)
	}
	if !r.api {
		policy.Delegate = r.form.Has("delegate")
	} else if r.form.Has("delegate") && err == nil {
		var word string
		word, err = r.choice("delegate", "true", "false")
		policy.Delegate = word == "true"
	}
	switch chosen := r.form["capabilities"]; {
	case r.form.Get("scope") == "all" || r.api && slices.Equal(chosen, []string{""}):
		policy.Capabilities = nil
	case r.form.Has("scope") || r.form.Has("capabilities"):
		if policy.Capabilities = chosen; len(chosen) == 0 {
			return policy, refusal.Invalid("capabilities", "must have at least one: choose some, or allow all")
		}
	}
	return policy, err
}

func (r *request) createKey() (outcome, error) {
	policy, err := r.policy(account.Policy{})
	if err != nil {
		return outcome{}, err
	}
	wallets, err := r.Accounts.Wallets(r.ctx, r.account.ID)
	if !slices.ContainsFunc(wallets, func(wallet ledger.Wallet) bool { return wallet.ID == r.form.Get("wallet_id") }) {
		return outcome{}, cmp.Or[error](err, refusal.Invalid("wallet_id", "must be one of this account's wallets"))
	}
	issued, err := r.Accounts.CreateKey(r.ctx, r.form.Get("wallet_id"), r.form.Get("name"), policy)
	if err != nil {
		return outcome{}, err
	}
	return r.issued(fmt.Sprintf("Created the key “%s”: %s.", issued.Name, describe(issued.Policy)), issued), nil
}

func (r *request) rotateKey() (outcome, error) {
	issued, err := r.Accounts.RotateKey(r.ctx, r.key.ID)
	if err != nil {
		return outcome{}, err
	}
	return r.issued(fmt.Sprintf("Rotated the key “%s”.", issued.Name), issued), nil
}

func (r *request) issued(summary string, key account.IssuedKey) outcome {
	secrets := data{"secret": key.Secret}
	if !r.api {
		secrets = merged(secrets, r.snippets(key))
	}
	return outcome{summary: summary, location: r.at("/keys/" + key.ID), data: data{"key": key.Key}, template: "issued", secrets: secrets}
}

func (r *request) editKey() (outcome, error) {
	var written url.Values
	key, err := r.Accounts.ReviseKey(r.ctx, r.key.ID, func(current account.Key) (string, account.Policy, error) {
		// After a lost commit this runs again, and may find its own write.
		if fields := keyForm(current); written == nil || len(changedFields(written, fields)) > 0 {
			if err := r.refuseIfStale(fields); err != nil {
				return "", account.Policy{}, err
			}
		}
		name := current.Name
		if r.form.Has("name") {
			name = strings.TrimSpace(r.form.Get("name"))
		}
		policy, err := r.policy(current.Policy)
		written = keyForm(account.Key{Name: name, Policy: policy})
		return name, policy, err
	})
	return outcome{summary: fmt.Sprintf("Saved the key “%s”: %s.", key.Name, describe(key.Policy)), data: data{"key": key}}, err
}

func describe(policy account.Policy) string {
	limit := func(amount *money.Money, what string) string {
		if amount == nil {
			return "no limit " + what
		}
		return amount.Display() + " " + what
	}
	text := fmt.Sprintf("%s, %s, %s", cmp.Or(strings.Join(policy.Capabilities, " "), "all capabilities"), limit(policy.DailyLimit, "a day"), limit(policy.MaxCharge, "a call"))
	if policy.MonthlyLimit != nil {
		text += ", " + limit(policy.MonthlyLimit, "a month")
	}
	if policy.LifetimeLimit != nil {
		text += ", " + limit(policy.LifetimeLimit, "in all")
	}
	if policy.ExpiresAt != nil {
		text += ", until " + policy.ExpiresAt.UTC().Format("2006-01-02 15:04 UTC")
	}
	if policy.Delegate {
		text += ", may make child keys"
	}
	return text
}

func (r *request) pauseKey() (outcome, error)  { return r.changeKey("Paused", r.Accounts.PauseKey) }
func (r *request) resumeKey() (outcome, error) { return r.changeKey("Resumed", r.Accounts.ResumeKey) }

func (r *request) revokeKey() (outcome, error) {
	done, err := r.changeKey("Revoked", r.Accounts.RevokeKey)
	if err == nil {
		_ = r.Invocations.ReleaseRevoked(r.ctx, r.key.ID) // The next sweep would.
	}
	return done, err
}

func (r *request) changeKey(verb string, change func(context.Context, string) (account.Key, error)) (outcome, error) {
	key, err := change(r.ctx, r.key.ID)
	return outcome{summary: fmt.Sprintf("%s the key “%s”.", verb, key.Name), data: data{"key": key}}, err
}

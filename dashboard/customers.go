package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/identity"
	"github.com/agentpay/agentpay/app/report"
	"github.com/agentpay/agentpay/internal/refusal"
)

func (r *request) accounts() (data, error) {
	accounts, accountsErr := r.reports.Accounts(r.ctx, strings.TrimSpace(r.c.QueryParam("q")), r.c.QueryParam("before"))
	invitations, invitationsErr := r.Identity.Invitations(r.ctx, "")
	open, err := r.Identity.SignUpIsOpen(r.ctx)
	return data{
		"accounts": accounts, "next": nextAfter(accounts, func(last report.AccountLine) any { return last.Name }), "invitations": invitations, "sign_up": open,
	}, errors.Join(accountsErr, invitationsErr, err)
}

func (r *request) setSignUp() (outcome, error) {
	open, err := r.choice("open", "true", "false")
	if err == nil {
		err = r.Identity.SetSignUp(r.ctx, open == "true")
	}
	return outcome{summary: map[string]string{"true": "Opened sign-up to anyone.", "false": "Closed sign-up."}[open]}, err
}

func (r *request) customer() (data, error) {
	shown, walletsErr := r.wallets()
	people, peopleErr := r.Identity.People(r.ctx, r.account.ID)
	wallets, err := r.Accounts.Wallets(r.ctx, r.account.ID)
	available, held := sumWallets(wallets)
	lines, _ := shown["funding"].([]report.Line)
	references := make([]string, len(lines))
	for i, line := range lines {
		references[i] = line.Reference
	}
	left, leftErr := r.Accounts.LeftToUndo(r.ctx, r.account.ID, references)
	own := data{
		"account": r.account.Account, "people": people, "available": available, "held": held, "left_to_undo": left,
	}
	return merged(shown, own), errors.Join(walletsErr, peopleErr, leftErr, err)
}

func (r *request) adjust() (outcome, error) {
	direction, directionErr := r.choice("direction", "credit", "debit")
	kind, kindErr := r.form.Get("kind"), error(nil)
	if kind != "" {
		_, kindErr = r.choice("kind", string(account.Paid), string(account.Promotional))
	}
	amount, err := r.amount()
	if strings.TrimSpace(r.form.Get("reference")) == "" && err == nil {
		err = refusal.Invalid("reference", "is needed, such as an invoice number. Each is posted only once")
	}
	if err = cmp.Or(directionErr, err, kindErr); err != nil {
		return outcome{}, err
	}
	done, err := r.Accounts.Adjust(r.ctx, account.Adjustment{
		AccountID: r.account.ID, Reference: r.form.Get("reference"), Amount: amount, Debit: direction == "debit",
		Kind: account.Kind(kind), Undoes: strings.TrimSpace(r.form.Get("undoes")),
	})
	summary := fmt.Sprintf("%sed %s (%s, reference “%s”).",
		capital(direction), amount.Display(), done.Kind, done.Reference)
	for _, part := range done.FromWallets {
		summary += fmt.Sprintf(" Took %s from “%s”.", part.Amount.Display(), part.Name)
	}
	if done.Repeated {
		summary = fmt.Sprintf("The reference “%s” had been posted before, so nothing moved.", done.Reference)
	}
	return outcome{summary: summary, data: data{"adjustment": done}}, err
}

func (r *request) freezeAccount() (outcome, error) {
	return outcome{summary: "Froze the account."}, r.Accounts.SetFrozen(r.ctx, r.account.ID, true)
}

func (r *request) unfreezeAccount() (outcome, error) {
	return outcome{summary: "Unfroze the account."}, r.Accounts.SetFrozen(r.ctx, r.account.ID, false)
}

// person is the one of the account's people whose address is in the form.
func (r *request) person() (identity.Person, error) {
	email, _ := account.CleanEmail(r.form.Get("email")) // Nobody has an address that is not one.
	people, err := r.Identity.People(r.ctx, r.account.ID)
	at := slices.IndexFunc(people, func(person identity.Person) bool { return person.Email == email })
	if at < 0 {
		return identity.Person{}, cmp.Or[error](err, refusal.Invalid("email", "must be one of this account's people"))
	}
	return people[at], nil
}

func (r *request) resetUser() (outcome, error) {
	person, err := r.person()
	if err != nil {
		return outcome{}, err
	}
	return r.resetSignIn(person.ID)
}

func (r *request) demote() (outcome, error) {
	person, err := r.person()
	if err != nil {
		return outcome{}, err
	}
	return r.demoteUser(person.ID)
}

func (r *request) search() (data, error) {
	hits, searchErr := r.reports.Search(r.ctx, r.c.QueryParam("q"))
	refused, err := r.refusalHits(r.c.QueryParam("q"))
	// A whole key may have been pasted, and the page must not show it again.
	if text := strings.TrimSpace(r.c.QueryParam("q")); strings.HasPrefix(text, "agk_") {
		r.c.QueryParams().Set("q", account.Fingerprint(strings.ReplaceAll(text, "…", "...")))
	}
	return data{"hits": append(hits, refused...)}, errors.Join(searchErr, err)
}

package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/identity"
)

func (r *request) people() (data, error) {
	people, peopleErr := r.Identity.People(r.ctx, r.account.ID)
	invitations, err := r.Identity.Invitations(r.ctx, r.account.ID)
	return data{"people": people, "invitations": invitations, "roles": account.Roles}, errors.Join(peopleErr, err)
}

// invite asks someone into the account in the path, or with none to found their own.
func (r *request) invite() (outcome, error) {
	wanted, as := identity.Link{Email: r.form.Get("email"), AccountID: r.account.ID}, "a new account's owner"
	if r.account.ID != "" {
		wanted.Role, as = account.Role(r.form.Get("role")), r.form.Get("role")
	} else if wanted.Operator = r.form.Get("operator") == "true"; wanted.Operator {
		as = "an operator"
	}
	link, err := r.Identity.Invite(r.ctx, *r.user, wanted)
	return r.handOver(fmt.Sprintf("Invited %s as %s.", link.Email, as), link), err
}

func (r *request) handOver(summary string, link identity.Link) outcome {
	done := outcome{summary: summary, data: data{"link": link}, template: "secret", secrets: data{"secret": LinkURL(r.PublicURL, link)}}
	if !r.api {
		done.secrets["title"] = "Send this link to " + link.Email
		done.secrets["advice"] = "The gateway sends no mail. The link works once, until " + link.ExpiresAt.UTC().Format("Jan 2, 15:04 UTC") + "."
	}
	return done
}

func (r *request) withdrawInvitation() (outcome, error) {
	return outcome{summary: "Withdrew an invitation."}, r.Identity.Withdraw(r.ctx, r.account.ID, r.c.Param("id"))
}

func (r *request) setRole() (outcome, error) {
	role, err := r.choice("role", string(account.RoleViewer), string(account.RoleMember), string(account.RoleOwner))
	if err != nil {
		return outcome{}, err
	}
	return r.changePerson(account.Role(role), "Made %s "+role+".")
}

func (r *request) removePerson() (outcome, error) {
	done, err := r.changePerson("",
		"Removed %s from the account. Rotate any key that they have seen, and check the webhooks.")
	if r.c.Param("id") == r.user.ID {
		done.location = pagesPrefix
	}
	return done, err
}

func (r *request) changePerson(role account.Role, summary string) (outcome, error) {
	people, err := r.Identity.People(r.ctx, r.account.ID)
	at := slices.IndexFunc(people, func(person identity.Person) bool { return person.ID == r.c.Param("id") })
	if at < 0 {
		return outcome{}, cmp.Or(err, notFound())
	}
	change := identity.RoleChange{
		AccountID: r.account.ID, UserID: people[at].ID, From: account.Role(r.form.Get("seen")), To: role,
	}
	return outcome{summary: fmt.Sprintf(summary, people[at].Email)}, r.Identity.SetRole(r.ctx, *r.user, change)
}

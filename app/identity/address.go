package identity

import (
	"context"
	"slices"

	"gorm.io/gorm"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/internal/refusal"
)

// The gateway sends no mail, so an account's invitation passes through its sender's hands and proves nothing about
// the address on it. A user made by one is a guest. An address may have several guests, and one holder who is not a
// guest. Each has their own password, which is how a sign-in tells them apart.

// guestsPerAddressMax bounds the hashes that one sign-in checks. It never keeps an address from getting its holder.
const guestsPerAddressMax = 4

// usersAt lists the users of an address: its holder first, and then its guests, oldest first.
func usersAt(orm *gorm.DB, typed string) (users []account.User, err error) {
	email, _ := account.CleanEmail(typed) // Nobody has an address that is not one.
	err = orm.Where("email = ?", email).Order("guest, id").Limit(guestsPerAddressMax + 1).Find(&users).Error
	return users, err
}

// holderAmong returns nil if all the users of an address are guests.
func holderAmong(users []account.User) *account.User {
	if len(users) == 0 || users[0].Guest {
		return nil
	}
	return &users[0]
}

// userNamed returns the one user whom an address can mean.
func userNamed(orm *gorm.DB, email string) (account.User, error) {
	users, err := usersAt(orm, email)
	switch {
	case err != nil:
		return account.User{}, err
	case len(users) == 0:
		return account.User{}, refusal.New(refusal.NotFound, "nobody signs in as %.80q: check the address", email)
	case len(users) > 1 && holderAmong(users) == nil:
		return account.User{}, refusal.Invalid("email",
			"is used by guests of %d accounts: pick the person on their account's page in the dashboard", len(users))
	}
	return users[0], nil
}

// hashNewPassword hashes a user's next password. It refuses one that opens another user of the same address, since
// a sign-in could then reach only one of the two. That is a guess at their password, so it is counted, against the
// user or the account that asker names.
func (s *Service) hashNewPassword(ctx context.Context, user account.User, password, asker string) (string, error) {
	if err := account.CheckPassword(password); err != nil {
		return "", err
	}
	others, err := usersAt(s.db.ORM(ctx), user.Email)
	if err != nil {
		return "", err
	}
	others = slices.DeleteFunc(others, func(other account.User) bool { return other.ID == user.ID })
	if len(others) > 0 {
		guesses := personal(user.Email, "new password by "+asker, triesFromOnePlace)
		opened, err := s.checkPassword(ctx, others, password, guesses)
		if err != nil {
			return "", err
		}
		if opened != nil {
			return "", refusal.Invalid("password", "already opens another sign-in with this address: choose a different one")
		}
	}
	return s.hash(ctx, password)
}

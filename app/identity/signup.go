package identity

import (
	"cmp"
	"context"

	"gorm.io/gorm"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/refusal"
)

const signUpsFromOnePlace = 5

// SignUpIsOpen reports whether anyone may make an account.
func (s *Service) SignUpIsOpen(ctx context.Context) (bool, error) { return signUpIsOpen(s.db.ORM(ctx)) }

func signUpIsOpen(orm *gorm.DB) (open bool, err error) {
	err = orm.Raw(`SELECT open_signup FROM installation`).Scan(&open).Error
	return open, err
}

func requireOpenSignUp(orm *gorm.DB) error {
	open, err := signUpIsOpen(orm)
	if err == nil && !open {
		return refusal.New(refusal.NotFound, "this gateway takes new accounts by invitation: ask its operator")
	}
	return err
}

// SetSignUp opens or closes sign-up.
func (s *Service) SetSignUp(ctx context.Context, open bool) error {
	return s.change(ctx, func(orm *gorm.DB) error {
		return orm.Exec(`UPDATE installation SET open_signup = ?`, open).Error
	})
}

// SignUp makes a user and an empty account, while sign-up is open.
func (s *Service) SignUp(ctx context.Context, email, password, client string) (session Session, err error) {
	founder, err := s.newFounder(ctx, email, password, placeOf(client))
	if err != nil {
		return session, err
	}
	err = s.change(ctx, func(orm *gorm.DB) (err error) {
		if err := requireOpenSignUp(orm); err != nil {
			return err
		}
		// This count is rolled back with any refusal, so it has only the accounts that were made.
		if err := try(orm, bucket{name: "sign-up " + placeOf(client), triesMax: signUpsFromOnePlace}); err != nil {
			return err
		}
		if err := orm.Create(&founder).Error; err != nil {
			return err
		}
		if _, err := account.Found(orm, founder); err != nil {
			return err
		}
		session, err = open(orm, founder.ID, Browser, "")
		return err
	})
	if database.Violates(err, "users_email_key") {
		err = addressTaken()
	}
	return session, err
}

// newFounder checks the form and hashes its password, and stores no user.
func (s *Service) newFounder(ctx context.Context, email, password, place string) (account.User, error) {
	orm := s.db.ORM(ctx)
	founder, emailErr := account.NewUser(account.Owner{Email: email})
	if err := cmp.Or(requireOpenSignUp(orm), emailErr, account.CheckPassword(password)); err != nil {
		return founder, err
	}
	// The answer tells whether an address is known, so one place cannot ask about addresses without end.
	if err := try(orm, bucket{name: "addresses tried from " + place, triesMax: triesInAll}); err != nil {
		return founder, err
	}
	users, err := usersAt(orm, founder.Email)
	if err != nil {
		return founder, err
	}
	if holderAmong(users) != nil {
		return founder, addressTaken()
	}
	founder.PasswordHash, err = s.hashNewPassword(ctx, founder, password, place)
	return founder, err
}

func addressTaken() error {
	return refusal.Invalid("email", "already signs in here: sign in, or use another address")
}

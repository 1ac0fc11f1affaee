package identity

import (
	"cmp"
	"context"
	"fmt"

	"gorm.io/gorm"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/refusal"
)

// ResetUser ends every way in that a user has, and returns the link that sets a new password and signs in.
// It is for the command line, which needs no right of its own. Guests counts the other users of the address, who are
// left as they are.
func (s *Service) ResetUser(ctx context.Context, email string) (link Link, guests int, err error) {
	err = s.change(ctx, func(orm *gorm.DB) error {
		user, err := userNamed(orm, email)
		if err != nil {
			return err
		}
		users, err := usersAt(orm, email)
		if err != nil {
			return err
		}
		guests = len(users) - 1
		link, err = reset(orm, user, Actor{})
		return err
	})
	return link, guests, err
}

// ResetAsOperator is ResetUser on an operator's word. The link lasts only while they are one.
func (s *Service) ResetAsOperator(ctx context.Context, by Actor, userID string) (link Link, err error) {
	err = s.change(ctx, func(orm *gorm.DB) error {
		if err := by.requireOperator(orm); err != nil {
			return err
		}
		user, err := database.First[account.User](orm.Where("id = ?", userID))
		if user == nil {
			return cmp.Or[error](err, refusal.New(refusal.NotFound, "there is no such person"))
		}
		if user.Operator && by.Kind == Token {
			return refusal.New(refusal.Forbidden,
				"a management token cannot reset an operator: use the dashboard, or `agentpay account reset`")
		}
		link, err = reset(orm, *user, by)
		return err
	})
	return link, err
}

// reset takes the password to have leaked, so whatever was opened or issued with it ends too.
func reset(orm *gorm.DB, user account.User, by Actor) (Link, error) {
	// Each step runs in turn, and the first error is the one that broke the transaction.
	err := cmp.Or(
		clearTOTP(orm, user.ID),
		setPassword(orm, user.ID, nobodysHash),
		orm.Exec(`DELETE FROM sessions WHERE user_id = ?`, user.ID).Error,
		orm.Exec(`DELETE FROM links WHERE invited_by = ?`, user.ID).Error,
		liftLockOut(orm, user.Email))
	if err != nil {
		return Link{}, fmt.Errorf("end the user's ways in: %w", err)
	}
	return issue(orm, Link{Purpose: Reset, Email: user.Email, UserID: user.ID}, by)
}

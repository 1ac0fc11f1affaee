package identity

import (
	"context"
	"slices"

	"gorm.io/gorm"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/internal/refusal"
)

// Operators lists the gateway's operators, whether or not they are in an account.
func (s *Service) Operators(ctx context.Context) ([]account.User, error) {
	return operators(s.db.ORM(ctx))
}

func operators(orm *gorm.DB) (users []account.User, err error) {
	err = orm.Where("operator").Order("email").Limit(listedMax).Find(&users).Error
	return users, err
}

// Demote makes an operator an ordinary user, unless they are the last. It withdraws the links that they made as an
// operator, and any that would make them one again.
func (s *Service) Demote(ctx context.Context, by Actor, userID string) (demoted account.User, err error) {
	err = s.change(ctx, func(orm *gorm.DB) error {
		if err := by.requireOperator(orm); err != nil {
			return err
		}
		all, err := operators(orm)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(all, func(each account.User) bool { return each.ID == userID })
		switch {
		case at < 0:
			return refusal.New(refusal.NotFound, "there is no such operator: they may have been removed already")
		case len(all) == 1:
			return refusal.New(refusal.InvalidInput, "the gateway would have no operator: invite another first")
		case userID == by.ID && by.Kind == Token:
			return refusal.New(refusal.Forbidden, "a management token cannot remove its own person: use the dashboard")
		}
		demoted = all[at]
		return orm.Exec(`
			WITH withdrawn AS (DELETE FROM links WHERE account_id = '' AND (invited_by = @user OR operator AND email = @email))
			UPDATE users SET operator = false WHERE id = @user`,
			map[string]any{"user": demoted.ID, "email": demoted.Email}).Error
	})
	return demoted, err
}

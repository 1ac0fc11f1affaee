package identity

import (
	"cmp"
	"context"
	"slices"

	"gorm.io/gorm"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/refusal"
)

// Person is a user in an account.
type Person struct {
	account.User
	Role account.Role `json:"role"`
}

// Seat is an account that a user belongs to.
type Seat struct {
	account.Account
	Role account.Role `json:"role"`
}

// Seats lists a user's accounts, oldest first.
func (s *Service) Seats(ctx context.Context, userID string) (seats []Seat, err error) {
	err = s.db.ORM(ctx).Raw(`SELECT accounts.*, role FROM memberships JOIN accounts ON id = account_id WHERE user_id = ? ORDER BY id LIMIT ?`,
		userID, listedMax).Scan(&seats).Error
	return seats, err
}

// People lists an account's users.
func (s *Service) People(ctx context.Context, accountID string) (people []Person, err error) {
	err = s.db.ORM(ctx).Raw(`SELECT users.*, role FROM memberships JOIN users ON id = user_id WHERE account_id = ? ORDER BY email LIMIT ?`,
		accountID, listedMax).Scan(&people).Error
	return people, err
}

// SetRole changes a person's role, or with none removes them. An account always keeps an owner.
func (s *Service) SetRole(ctx context.Context, accountID, userID string, role account.Role) error {
	if role != "" && !slices.Contains(account.Roles, role) {
		return unknownRole()
	}
	return s.transact(ctx, func(orm *gorm.DB) error {
		// Two owners who demote each other at once must take turns.
		if err := orm.Exec(`SELECT FROM accounts WHERE id = ? FOR NO KEY UPDATE`, accountID).Error; err != nil {
			return err
		}
		person := orm.Model(&account.Membership{}).Where("account_id = ? AND user_id = ?", accountID, userID)
		if role == "" {
			person = person.Delete(nil)
		} else {
			person = person.Update("role", role)
		}
		if err := wantRow(person, "person in this account"); err != nil || role == account.RoleOwner {
			return err
		}
		if owner, err := database.First[account.Membership](orm.Where("account_id = ? AND role = ?", accountID, account.RoleOwner)); owner == nil {
			return cmp.Or[error](err, refusal.New(refusal.InvalidInput, "the account would have no owner: make someone else one first").With("field", "role"))
		}
		// Or they could let themselves back in.
		return orm.Exec(`DELETE FROM links WHERE account_id = ? AND invited_by = ?`, accountID, userID).Error
	})
}

func unknownRole() error { return refusal.Invalid("role", "must be viewer, member or owner") }

// Demote makes an operator an ordinary user, on the word of another who is still one. So one always remains.
func (s *Service) Demote(ctx context.Context, userID, byID string) error {
	return s.transact(ctx, func(orm *gorm.DB) error {
		var operators []string
		if err := orm.Raw(`SELECT id FROM users WHERE operator ORDER BY id FOR NO KEY UPDATE`).Scan(&operators).Error; err != nil {
			return err
		}
		if userID == byID || !slices.Contains(operators, byID) {
			return refusal.New(refusal.InvalidInput, "only another operator can do this, so that the gateway always has one")
		}
		// Or they could let themselves back in.
		return orm.Exec(`WITH withdrawn AS (DELETE FROM links WHERE invited_by = ? AND account_id = '') UPDATE users SET operator = false WHERE id = ?`, userID, userID).Error
	})
}

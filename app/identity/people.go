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

// membership returns nil if the user is not in the account.
func membership(orm *gorm.DB, accountID, userID string) (*account.Membership, error) {
	return database.First[account.Membership](orm.Where("account_id = ? AND user_id = ?", accountID, userID))
}

// RoleChange is an owner's decision about one person in an account.
type RoleChange struct {
	AccountID, UserID string
	// To is empty to remove the person. From, if set, is the role that the owner saw them have.
	From, To account.Role
}

// SetRole changes a person's role, or removes them. An account always keeps an owner.
func (s *Service) SetRole(ctx context.Context, by Actor, change RoleChange) error {
	if change.To != "" && !slices.Contains(account.Roles, change.To) {
		return unknownRole()
	}
	return s.change(ctx, func(orm *gorm.DB) error {
		if err := by.requireOwner(orm, change.AccountID); err != nil {
			return err
		}
		seat, err := membership(orm, change.AccountID, change.UserID)
		if seat == nil {
			return cmp.Or[error](err, refusal.New(refusal.NotFound, "there is no such person in this account"))
		}
		if change.From != "" && change.From != seat.Role {
			return refusal.New(refusal.IdempotencyConflict,
				"their role was changed from %s to %s after this page was opened, so nothing was saved: choose again",
				change.From, seat.Role)
		}
		return setRole(orm, *seat, change.To)
	})
}

// setRole also withdraws each invitation that could undo the change.
func setRole(orm *gorm.DB, seat account.Membership, role account.Role) (err error) {
	person := orm.Model(&account.Membership{}).Where("account_id = ? AND user_id = ?", seat.AccountID, seat.UserID)
	if role == "" {
		err = person.Delete(nil).Error
	} else {
		err = person.Update("role", role).Error
	}
	if err != nil || role == account.RoleOwner {
		return err
	}
	owners := orm.Where("account_id = ? AND role = ?", seat.AccountID, account.RoleOwner)
	if owner, err := database.First[account.Membership](owners); owner == nil {
		ownerless := refusal.New(refusal.InvalidInput, "the account would have no owner: make someone else one first")
		return cmp.Or[error](err, ownerless.With("field", "role"))
	}
	err = orm.Exec(`DELETE FROM links
		WHERE account_id = @account AND (invited_by = @user OR email = (SELECT email FROM users WHERE id = @user))`,
		map[string]any{"account": seat.AccountID, "user": seat.UserID}).Error
	if err != nil {
		return err
	}
	return deleteIfHomelessGuest(orm, seat.UserID)
}

// deleteIfHomelessGuest ends the sign-in of a guest who is in no account, since it was only ever for their accounts.
func deleteIfHomelessGuest(orm *gorm.DB, userID string) error {
	const homeless = `id = ? AND guest AND NOT EXISTS (SELECT FROM memberships WHERE user_id = users.id)`
	guest, err := database.First[account.User](orm.Where(homeless, userID))
	if guest == nil {
		return err
	}
	return cmp.Or(
		clearTOTP(orm, userID),
		orm.Exec(`DELETE FROM sessions WHERE user_id = ?`, userID).Error,
		orm.Exec(`DELETE FROM links WHERE user_id = ?`, userID).Error,
		orm.Delete(guest).Error)
}

func unknownRole() error { return refusal.Invalid("role", "must be viewer, member or owner") }

package identity

import (
	"context"
	"fmt"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
)

// Purpose is what a link does.
type Purpose string

// The purposes of a link.
const (
	Setup      Purpose = "setup"
	Invitation Purpose = "invitation"
	Reset      Purpose = "reset"
	SignInLink Purpose = "sign_in"
)

const invitationsMax = 100

var linkLifetimes = map[Purpose]time.Duration{
	Setup: 24 * time.Hour, Invitation: 7 * 24 * time.Hour, Reset: 24 * time.Hour, SignInLink: 24 * time.Hour,
}

// Link works once. An invitation with no account founds one.
type Link struct {
	ID        string       `json:"id"`
	Purpose   Purpose      `json:"-"`
	Email     string       `json:"email"`
	AccountID string       `json:"account_id,omitzero"`
	Role      account.Role `json:"role,omitzero"`
	Operator  bool         `json:"operator"`
	ExpiresAt time.Time    `json:"expires_at"`
	// UserID is whom a Reset or a SignInLink is for.
	UserID string `json:"-"`
	// Secret is set only when the link is made.
	Secret string `json:"-" gorm:"-"`
}

// issue records who made a link and with which token, so that it can end with them. It replaces any earlier link to
// the same end, but for a Setup: each of several processes prints its own.
func issue(orm *gorm.DB, link Link, by Actor) (issued Link, err error) {
	secret := newSecret("")
	err = orm.Raw(`
		WITH replaced AS (DELETE FROM links
			WHERE (purpose, email, account_id, user_id) = (@purpose, @email, @account, @user) AND purpose <> 'setup')
		INSERT INTO links
			(id, purpose, secret_hash, email, account_id, role, operator, user_id, invited_by, token_id, expires_at)
		VALUES (@id, @purpose, @hash, @email, @account, @role, @operator, @user, @by, @token,
			least(agentpay_now() + CAST(@life AS interval), (SELECT expires_at FROM sessions WHERE id = @token)))
		RETURNING *`,
		map[string]any{
			"id": ids.New("lnk"), "purpose": link.Purpose, "hash": ids.HashOf(secret), "email": link.Email,
			"account": link.AccountID, "role": link.Role, "operator": link.Operator, "user": link.UserID,
			"by": by.ID, "token": by.tokenID(), "life": linkLifetimes[link.Purpose],
		}).Scan(&issued).Error
	if err != nil {
		return Link{}, fmt.Errorf("make a link: %w", err)
	}
	issued.Secret = secret
	return issued, nil
}

func hasOperator(orm *gorm.DB) (bool, error) {
	found, err := database.First[account.User](orm.Where("operator AND password_hash <> ''"))
	return found != nil, err
}

// SetupLink returns a link that makes the first operator, or none once an operator can sign in.
func (s *Service) SetupLink(ctx context.Context) (Link, error) {
	if done, err := hasOperator(s.db.ORM(ctx)); done || err != nil {
		return Link{}, err
	}
	return issue(s.db.ORM(ctx), Link{Purpose: Setup, Operator: true}, Actor{})
}

// Invite takes a link's Email, and either its AccountID and Role, from an owner, or its Operator, from an operator.
func (s *Service) Invite(ctx context.Context, by Actor, link Link) (issued Link, err error) {
	if link.Email, err = account.CleanEmail(link.Email); err != nil {
		return issued, err
	}
	if link.AccountID != "" && !slices.Contains(account.Roles, link.Role) {
		return issued, unknownRole()
	}
	// Whoever holds the link could become that operator, and then reset every other.
	if link.Operator && by.Kind == Token {
		return issued, refusal.New(refusal.Forbidden,
			"a management token cannot invite an operator: use the dashboard, or `agentpay account create --operator`")
	}
	link.Purpose = Invitation
	err = s.change(ctx, func(orm *gorm.DB) (err error) {
		if link.AccountID == "" {
			err = by.requireOperator(orm)
		} else {
			err = by.requireOwner(orm, link.AccountID)
		}
		if err != nil {
			return err
		}
		open, err := invitations(orm, link.AccountID)
		if err != nil {
			return err
		}
		if len(open) >= invitationsMax {
			return refusal.New(refusal.RateLimited, "%d invitations are open: withdraw one first", invitationsMax)
		}
		issued, err = issue(orm, link, by)
		return err
	})
	return issued, err
}

// Invitations lists those to an account, or with no id those to found one.
func (s *Service) Invitations(ctx context.Context, accountID string) ([]Link, error) {
	return invitations(s.db.ORM(ctx), accountID)
}

func invitations(orm *gorm.DB, accountID string) (open []Link, err error) {
	err = orm.Where("purpose = ? AND account_id = ? AND expires_at > agentpay_now()", Invitation, accountID).
		Order("id").Find(&open).Error
	return open, err
}

// Withdraw ends one of Invitations.
func (s *Service) Withdraw(ctx context.Context, accountID, id string) error {
	const withdraw = `DELETE FROM links WHERE id = ? AND account_id = ? AND purpose = ?`
	return wantRow(s.db.ORM(ctx).Exec(withdraw, id, accountID, Invitation), "invitation")
}

// LinkThatSignsIn needs no password. It is for the demo.
func (s *Service) LinkThatSignsIn(ctx context.Context, email string) (Link, error) {
	user, err := userNamed(s.db.ORM(ctx), email)
	if err != nil {
		return Link{}, err
	}
	return issue(s.db.ORM(ctx), Link{Purpose: SignInLink, Email: user.Email, UserID: user.ID}, Actor{})
}

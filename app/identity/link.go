package identity

import (
	"cmp"
	"context"
	"errors"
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

var linkLifetimes = map[Purpose]time.Duration{Setup: 24 * time.Hour, Invitation: 7 * 24 * time.Hour, Reset: 24 * time.Hour, SignInLink: 24 * time.Hour}

// Link works once. An invitation with no account founds one.
type Link struct {
	ID        string       `json:"id"`
	Purpose   Purpose      `json:"-"`
	Email     string       `json:"email"`
	AccountID string       `json:"account_id,omitzero"`
	Role      account.Role `json:"role,omitzero"`
	Operator  bool         `json:"operator"`
	InvitedBy string       `json:"-"`
	ExpiresAt time.Time    `json:"expires_at"`
	// Secret is set only when the link is made.
	Secret string `json:"-" gorm:"-"`
}

// issue replaces any earlier link to the same end, but for a Setup: each of several processes prints its own.
func (s *Service) issue(ctx context.Context, link Link) (issued Link, err error) {
	secret := newSecret("")
	err = s.db.ORM(ctx).Raw(`
		WITH replaced AS (DELETE FROM links WHERE (purpose, email, account_id) = (@Purpose, @Email, @AccountID) AND purpose <> 'setup')
		INSERT INTO links VALUES (@ID, @Purpose, @Hash, @Email, @AccountID, @Role, @Operator, @InvitedBy, agentpay_now() + CAST(@Life AS interval)) RETURNING *`,
		map[string]any{
			"ID": ids.New("lnk"), "Purpose": link.Purpose, "Hash": ids.HashOf(secret), "Email": link.Email, "AccountID": link.AccountID,
			"Role": link.Role, "Operator": link.Operator, "InvitedBy": link.InvitedBy, "Life": linkLifetimes[link.Purpose],
		}).Scan(&issued).Error
	if issued.Secret = secret; err != nil {
		return Link{}, fmt.Errorf("make a link: %w", err)
	}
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
	return s.issue(ctx, Link{Purpose: Setup, Operator: true})
}

// Invite takes a link's Email, InvitedBy, and either its AccountID and Role or its Operator.
func (s *Service) Invite(ctx context.Context, link Link) (_ Link, err error) {
	if link.Email, err = account.CleanEmail(link.Email); err != nil {
		return link, err
	}
	if link.AccountID != "" && !slices.Contains(account.Roles, link.Role) {
		return link, unknownRole()
	}
	if open, err := s.Invitations(ctx, link.AccountID); err != nil || len(open) >= invitationsMax {
		return link, cmp.Or[error](err, refusal.New(refusal.RateLimited, "%d invitations are open: withdraw one first", invitationsMax))
	}
	link.Purpose = Invitation
	return s.issue(ctx, link)
}

// Invitations lists those to an account, or with no id those to found one.
func (s *Service) Invitations(ctx context.Context, accountID string) (open []Link, err error) {
	err = s.db.ORM(ctx).Where("purpose = ? AND account_id = ? AND expires_at > agentpay_now()", Invitation, accountID).Order("id").Find(&open).Error
	return open, err
}

// Withdraw ends one of Invitations.
func (s *Service) Withdraw(ctx context.Context, accountID, id string) error {
	return wantRow(s.db.ORM(ctx).Exec(`DELETE FROM links WHERE id = ? AND account_id = ? AND purpose = ?`, id, accountID, Invitation), "invitation")
}

// ResetUser clears a user's second factor, sessions and tokens, and returns a link that sets a new password and signs in.
func (s *Service) ResetUser(ctx context.Context, email string) (Link, error) {
	user, err := s.existing(ctx, email)
	if err == nil {
		err = errors.Join(s.db.ORM(ctx).Exec(`DELETE FROM sessions WHERE user_id = ?`, user.ID).Error, s.clearTOTP(ctx, user.ID))
	}
	if err != nil {
		return Link{}, err
	}
	return s.issue(ctx, Link{Purpose: Reset, Email: user.Email})
}

// LinkThatSignsIn needs no password. It is for the demo.
func (s *Service) LinkThatSignsIn(ctx context.Context, email string) (Link, error) {
	user, err := s.existing(ctx, email)
	if err != nil {
		return Link{}, err
	}
	return s.issue(ctx, Link{Purpose: SignInLink, Email: user.Email})
}

func (s *Service) existing(ctx context.Context, email string) (*account.User, error) {
	user, err := userByEmail(s.db.ORM(ctx), email)
	if user == nil && err == nil {
		err = refusal.New(refusal.NotFound, "nobody signs in as %.80q: check the address", email)
	}
	return user, err
}

package identity

import (
	"context"
	"fmt"
	"time"

	"gorm.io/gorm"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
)

// Kind is what a session's secret is good for.
type Kind string

// The kinds of session. SecondStep proves a password, and is good only for giving a code.
const (
	Browser    Kind = "browser"
	SecondStep Kind = "second_step"
	Token      Kind = "token"
)

const tokensMax = 20

var (
	lifetimes = map[Kind]time.Duration{Browser: 14 * 24 * time.Hour, SecondStep: 5 * time.Minute, Token: 365 * 24 * time.Hour}
	prefixes  = map[Kind]string{Browser: "ags_", SecondStep: "ags_", Token: "agm_"}
)

// Session is a way to act as a user.
type Session struct {
	ID        string    `json:"id"`
	UserID    string    `json:"-"`
	Kind      Kind      `json:"-"`
	Name      string    `json:"name"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
	// Secret is set only when the session is made.
	Secret string `json:"secret,omitzero" gorm:"-"`
}

func open(orm *gorm.DB, userID string, kind Kind, name string) (session Session, err error) {
	secret := newSecret(prefixes[kind])
	err = orm.Raw(`INSERT INTO sessions VALUES (?, ?, ?, ?, ?, agentpay_now(), agentpay_now() + ?::interval) RETURNING *`,
		ids.New("ses"), userID, kind, name, ids.HashOf(secret), lifetimes[kind]).Scan(&session).Error
	if session.Secret = secret; err != nil {
		return Session{}, fmt.Errorf("open a session: %w", err)
	}
	return session, nil
}

// Authenticate returns who acts through a live secret of this kind, or nil.
func (s *Service) Authenticate(ctx context.Context, kind Kind, secret string) (*Actor, error) {
	return database.First[Actor](s.db.ORM(ctx).Table("users").
		Select("users.*, sessions.id AS session_id, kind").
		Joins("JOIN sessions ON user_id = users.id").
		Where("secret_hash = ? AND kind = ? AND expires_at > agentpay_now()", ids.HashOf(secret), kind))
}

// SignOut ends the session that has this secret.
func (s *Service) SignOut(ctx context.Context, secret string) error {
	return s.db.ORM(ctx).Exec(`DELETE FROM sessions WHERE secret_hash = ?`, ids.HashOf(secret)).Error
}

// CreateToken issues a management token, which can do what its user can. It is for callers that need no session.
func (s *Service) CreateToken(ctx context.Context, userID, name string) (token Session, err error) {
	err = s.change(ctx, func(orm *gorm.DB) (err error) {
		token, err = openToken(orm, userID, name)
		return err
	})
	return token, err
}

// CreateOwnToken is CreateToken for someone who is signed in, unless a reset has ended that meanwhile.
func (s *Service) CreateOwnToken(ctx context.Context, by Actor, name string) (token Session, err error) {
	err = s.change(ctx, func(orm *gorm.DB) (err error) {
		if _, err := by.requireSession(orm); err != nil {
			return err
		}
		token, err = openToken(orm, by.ID, name)
		return err
	})
	return token, err
}

func openToken(orm *gorm.DB, userID, name string) (Session, error) {
	name, err := account.CleanLabel("name", name)
	if err != nil {
		return Session{}, err
	}
	tokens, err := tokensOf(orm, userID)
	if err != nil {
		return Session{}, err
	}
	if len(tokens) >= tokensMax {
		return Session{}, refusal.New(refusal.RateLimited, "you have %d tokens: revoke one first", tokensMax)
	}
	return open(orm, userID, Token, name)
}

// Tokens lists a user's management tokens.
func (s *Service) Tokens(ctx context.Context, userID string) ([]Session, error) {
	return tokensOf(s.db.ORM(ctx), userID)
}

func tokensOf(orm *gorm.DB, userID string) (tokens []Session, err error) {
	err = orm.Where("user_id = ? AND kind = ? AND expires_at > agentpay_now()", userID, Token).
		Order("id").Find(&tokens).Error
	return tokens, err
}

// RevokeToken ends one of a user's tokens, and the unused links that it made.
func (s *Service) RevokeToken(ctx context.Context, userID, id string) error {
	return s.change(ctx, func(orm *gorm.DB) error {
		revoked := orm.Exec(`DELETE FROM sessions WHERE id = ? AND user_id = ?`, id, userID)
		if err := wantRow(revoked, "token"); err != nil {
			return err
		}
		return orm.Exec(`DELETE FROM links WHERE token_id = ?`, id).Error
	})
}

func wantRow(changed *gorm.DB, what string) error {
	if changed.Error == nil && changed.RowsAffected == 0 {
		return refusal.New(refusal.NotFound, "there is no such %s", what)
	}
	return changed.Error
}

package identity

import (
	"cmp"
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

// Authenticate returns the user of a live secret of this kind, or nil.
func (s *Service) Authenticate(ctx context.Context, kind Kind, secret string) (*account.User, error) {
	return database.First[account.User](s.db.ORM(ctx).Where(
		`id = (SELECT user_id FROM sessions WHERE secret_hash = ? AND kind = ? AND expires_at > agentpay_now())`, ids.HashOf(secret), kind))
}

// SignOut ends the session that has this secret.
func (s *Service) SignOut(ctx context.Context, secret string) error {
	return s.db.ORM(ctx).Exec(`DELETE FROM sessions WHERE secret_hash = ?`, ids.HashOf(secret)).Error
}

// CreateToken issues a management token, which can do what its user can.
func (s *Service) CreateToken(ctx context.Context, userID, name string) (Session, error) {
	name, err := account.CleanLabel("name", name)
	if err != nil {
		return Session{}, err
	}
	if tokens, err := s.Tokens(ctx, userID); err != nil || len(tokens) >= tokensMax {
		return Session{}, cmp.Or[error](err, refusal.New(refusal.RateLimited, "you have %d tokens: revoke one first", tokensMax))
	}
	return open(s.db.ORM(ctx), userID, Token, name)
}

// Tokens lists a user's management tokens.
func (s *Service) Tokens(ctx context.Context, userID string) (tokens []Session, err error) {
	err = s.db.ORM(ctx).Where("user_id = ? AND kind = ? AND expires_at > agentpay_now()", userID, Token).Order("id").Find(&tokens).Error
	return tokens, err
}

// RevokeToken ends one of a user's tokens.
func (s *Service) RevokeToken(ctx context.Context, userID, id string) error {
	return wantRow(s.db.ORM(ctx).Exec(`DELETE FROM sessions WHERE id = ? AND user_id = ?`, id, userID), "token")
}

func wantRow(changed *gorm.DB, what string) error {
	if changed.Error == nil && changed.RowsAffected == 0 {
		return refusal.New(refusal.NotFound, "there is no such %s", what)
	}
	return changed.Error
}

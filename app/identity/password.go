package identity

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/crypto/bcrypt"
	"gorm.io/gorm"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/internal/refusal"
)

const (
	hashingWaitMax = 20 * time.Second
	// nobodysHash opens for no password. A reset stores it, and it makes an unknown address cost as much time as a
	// known one.
	nobodysHash = "$2a$12$voyveZokbI6W2hF6DrYCQufAbHEDDcD1YN/YGCw.tN7VJGgoSRshy"
)

// inTurn runs work that hashes a password.
func (s *Service) inTurn(ctx context.Context, work func() error) error {
	select {
	case s.hashing <- struct{}{}:
		defer func() { <-s.hashing }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(hashingWaitMax):
		return refusal.New(refusal.RateLimited, "too many people are signing in: try again shortly")
	}
}

func (s *Service) hash(ctx context.Context, password string) (hash string, err error) {
	err = s.inTurn(ctx, func() (err error) {
		hash, err = account.HashPassword(password)
		return err
	})
	return hash, err
}

// checkPassword returns the first of some users whose password this is, or nil. Only a wrong one stays counted.
func (s *Service) checkPassword(
	ctx context.Context, users []account.User, password string, buckets ...bucket,
) (opened *account.User, err error) {
	if err := try(s.db.ORM(ctx), buckets...); err != nil {
		return nil, err
	}
	if len(users) == 0 {
		users = []account.User{{}}
	}
	err = s.inTurn(ctx, func() error {
		for _, user := range users {
			hash := cmp.Or(user.PasswordHash, nobodysHash)
			if bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) == nil && hash != nobodysHash {
				opened = &user
				break
			}
		}
		return nil
	})
	if opened != nil || err != nil {
		forgive(s.db.ORM(ctx), buckets...)
	}
	return opened, err
}

// SignIn checks a password that came from a client's address. The session is a SecondStep if a code must follow.
func (s *Service) SignIn(ctx context.Context, email, password, client string) (session Session, err error) {
	users, err := usersAt(s.db.ORM(ctx), email)
	if err != nil {
		return session, err
	}
	place := placeOf(client)
	opened, err := s.checkPassword(ctx, users, password,
		bucket{name: "place " + place, triesMax: triesInAll},
		personal(email, "password from "+place, triesFromOnePlace),
		personal(email, "password", triesInAll))
	if opened == nil {
		return session, cmp.Or(err, wrongPassword())
	}
	err = s.change(ctx, func(orm *gorm.DB) error {
		user, err := requireSamePassword(orm, *opened)
		if err != nil {
			return err
		}
		kind := Browser
		if user.TOTP {
			kind = SecondStep
		}
		session, err = open(orm, user.ID, kind, "")
		return err
	})
	if refusal.Is(err, refusal.NotSignedIn) {
		err = wrongPassword()
	}
	return session, err
}

func wrongPassword() error {
	return refusal.New(refusal.InvalidInput,
		"the e-mail address or the password is wrong. If you have lost yours, the operator can send you a link")
}

// confirm has a signed-in user prove their password again, before a change to how they sign in.
func (s *Service) confirm(ctx context.Context, user account.User, password string) error {
	guesses := personal(user.Email, "confirm "+user.ID, triesFromOnePlace)
	opened, err := s.checkPassword(ctx, []account.User{user}, password, guesses)
	if opened == nil && err == nil {
		return refusal.Invalid("current_password", "is wrong")
	}
	return err
}

// PasswordChange is a user's own change of password.
type PasswordChange struct {
	Current, New string
	// RevokeIssued also ends the user's management tokens, and the unused links that they made.
	RevokeIssued bool
}

// Revoked counts what still worked until a change of password ended it.
type Revoked struct{ Tokens, Links int }

// ChangePassword ends the user's sessions, and returns a new one.
func (s *Service) ChangePassword(
	ctx context.Context, user account.User, change PasswordChange,
) (session Session, revoked Revoked, err error) {
	if user.PasswordHash != "" {
		if err := s.confirm(ctx, user, change.Current); err != nil {
			return session, revoked, err
		}
	}
	hash, err := s.hashNewPassword(ctx, user, change.New, user.ID)
	if err != nil {
		return session, revoked, err
	}
	err = s.change(ctx, func(orm *gorm.DB) (err error) {
		if _, err := requireSamePassword(orm, user); err != nil {
			return err
		}
		if err := setPassword(orm, user.ID, hash); err != nil {
			return err
		}
		if change.RevokeIssued {
			if revoked, err = revokeIssued(orm, user.ID); err != nil {
				return err
			}
		}
		session, err = open(orm, user.ID, Browser, "")
		return err
	})
	return session, revoked, err
}

func revokeIssued(orm *gorm.DB, userID string) (revoked Revoked, err error) {
	err = orm.Raw(`
		WITH ended AS (DELETE FROM sessions WHERE user_id = @user AND kind = 'token' RETURNING expires_at),
			withdrawn AS (DELETE FROM links WHERE invited_by = @user RETURNING expires_at)
		SELECT (SELECT count(*) FROM ended WHERE expires_at > agentpay_now()) AS tokens,
			(SELECT count(*) FROM withdrawn WHERE expires_at > agentpay_now()) AS links`,
		map[string]any{"user": userID}).Scan(&revoked).Error
	if err != nil {
		return revoked, fmt.Errorf("revoke the user's tokens and links: %w", err)
	}
	return revoked, nil
}

// setPassword also ends the user's sessions, and any link that would sign them in. A key for two-step sign-in that
// is not in use goes too, since one of those sessions could have read it.
func setPassword(orm *gorm.DB, userID, hash string) error {
	return orm.Exec(`
		WITH ended AS (DELETE FROM sessions WHERE user_id = @user AND kind <> 'token'),
			withdrawn AS (DELETE FROM links WHERE user_id = @user),
			forgotten AS (DELETE FROM keyring WHERE name = @key AND NOT (SELECT totp FROM users WHERE id = @user))
		UPDATE users SET password_hash = @hash WHERE id = @user`,
		map[string]any{"user": userID, "hash": hash, "key": secretName(userID)}).Error
}

package identity

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/crypto/bcrypt"
	"gorm.io/gorm"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
)

const (
	attemptWindow = 15 * time.Minute
	// One place gets few tries at one person, so that it cannot lock them out from everywhere else.
	triesFromOnePlace, triesInAll = 5, 50
	hashingWaitMax                = 20 * time.Second
	// nobodysHash makes an unknown address cost as much time as a known one. Its password was thrown away.
	nobodysHash = "$2a$12$voyveZokbI6W2hF6DrYCQufAbHEDDcD1YN/YGCw.tN7VJGgoSRshy"
)

type bucket struct {
	name     string
	triesMax int
}

// try counts an attempt before it is judged, so that attempts made at once cannot outrun the limit.
func (s *Service) try(ctx context.Context, buckets ...bucket) error {
	for _, each := range buckets {
		var used struct{ Count, Minutes int }
		err := s.db.ORM(ctx).Raw(`
			INSERT INTO attempts AS old VALUES (?, 1, agentpay_now() + ?::interval) ON CONFLICT (bucket) DO UPDATE SET
				count = CASE WHEN old.ends_at > agentpay_now() THEN old.count + 1 ELSE 1 END,
				ends_at = CASE WHEN old.ends_at > agentpay_now() THEN old.ends_at ELSE excluded.ends_at END
			RETURNING count, ceil(extract(epoch FROM ends_at - agentpay_now()) / 60)::integer AS minutes`, ids.HashOf(each.name), attemptWindow).Scan(&used).Error
		if err != nil {
			return fmt.Errorf("count an attempt: %w", err)
		}
		if used.Count > each.triesMax {
			return refusal.New(refusal.RateLimited, "there have been too many attempts: try again in %d minute(s)", used.Minutes)
		}
	}
	return nil
}

// forgive takes back an attempt that proved right.
func (s *Service) forgive(ctx context.Context, buckets ...bucket) {
	for _, each := range buckets {
		s.db.ORM(ctx).Exec(`UPDATE attempts SET count = count - 1 WHERE bucket = ? AND count > 0`, ids.HashOf(each.name)) // Failing that, it just counts.
	}
}

// placeOf takes an IPv6 network of 64 bits for one place, since one subscriber has all of it.
func placeOf(client string) string {
	const subscriberBits = 64
	if address, err := netip.ParseAddr(client); err == nil && address.Unmap().Is6() {
		return netip.PrefixFrom(address, subscriberBits).Masked().String()
	}
	return client
}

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

func (s *Service) checkPassword(ctx context.Context, user *account.User, password string, wrong error, buckets ...bucket) error {
	if err := s.try(ctx, buckets...); err != nil {
		return err
	}
	return s.inTurn(ctx, func() error {
		hash := nobodysHash
		if user != nil && user.PasswordHash != "" {
			hash = user.PasswordHash
		}
		if bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) != nil || hash == nobodysHash {
			return wrong
		}
		s.forgive(ctx, buckets...)
		return nil
	})
}

// SignIn checks a password that came from a client's address. The session is a SecondStep if a code must follow.
func (s *Service) SignIn(ctx context.Context, email, password, client string) (Session, error) {
	user, err := userByEmail(s.db.ORM(ctx), email)
	if err != nil {
		return Session{}, err
	}
	who, place := "password "+strings.ToLower(strings.TrimSpace(email)), placeOf(client)
	wrong := refusal.New(refusal.InvalidInput, "the e-mail address or the password is wrong. If you have lost yours, the operator can send you a link")
	err = s.checkPassword(ctx, user, password, wrong, bucket{"place " + place, triesInAll}, bucket{who + " " + place, triesFromOnePlace}, bucket{who, triesInAll})
	if err != nil {
		return Session{}, err
	}
	if user.TOTP {
		return open(s.db.ORM(ctx), user.ID, SecondStep, "")
	}
	return open(s.db.ORM(ctx), user.ID, Browser, "")
}

// confirm has a signed-in user prove their password again, before a change to how they sign in.
func (s *Service) confirm(ctx context.Context, user account.User, password string) error {
	return s.checkPassword(ctx, &user, password, refusal.Invalid("current_password", "is wrong"), bucket{"confirm " + user.ID, triesFromOnePlace})
}

// ChangePassword ends the user's sessions, and returns a new one. Management tokens stay.
func (s *Service) ChangePassword(ctx context.Context, user account.User, current, password string) (session Session, err error) {
	if user.PasswordHash != "" {
		if err := s.confirm(ctx, user, current); err != nil {
			return session, err
		}
	}
	hash, err := s.hash(ctx, password)
	if err != nil {
		return session, err
	}
	err = s.transact(ctx, func(orm *gorm.DB) (err error) {
		if err = setPassword(orm, user.ID, hash); err == nil {
			session, err = open(orm, user.ID, Browser, "")
		}
		return err
	})
	return session, err
}

func setPassword(orm *gorm.DB, userID, hash string) error {
	return orm.Exec(`WITH ended AS (DELETE FROM sessions WHERE user_id = @user AND kind <> 'token')
		UPDATE users SET password_hash = @hash WHERE id = @user`, map[string]any{"user": userID, "hash": hash}).Error
}

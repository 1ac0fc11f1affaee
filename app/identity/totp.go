package identity

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"

	"github.com/pquerna/otp"
	"github.com/pquerna/otp/hotp"
	"github.com/pquerna/otp/totp"
	"gorm.io/gorm"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/keyring"
	"github.com/agentpay/agentpay/internal/refusal"
)

const (
	stepSec                         = 30
	codeDigits                      = 6
	recoveryCodes, recoveryCodeSize = 10, 16
)

func secretName(userID string) string { return "totp:" + userID }

// Enrolment returns the key that a user without a second factor is to add to their app, making one if need be.
func (s *Service) Enrolment(ctx context.Context, user account.User) (*otp.Key, error) {
	if user.TOTP {
		return nil, refusal.New(refusal.InvalidInput, "two-step sign-in is already on: turn it off first to change the app")
	}
	if stored, err := s.keyring.Get(ctx, secretName(user.ID)); stored != nil {
		return otp.NewKeyFromURL(string(stored))
	} else if err != nil && !errors.Is(err, keyring.ErrWrongKey) {
		return nil, err
	}
	key, err := totp.Generate(totp.GenerateOpts{Issuer: "AgentPay", AccountName: user.Email})
	if err != nil {
		return nil, err
	}
	return key, s.keyring.Put(ctx, secretName(user.ID), []byte(key.String()))
}

// EnableTOTP turns the second factor on once a code shows that the app has it, and returns the recovery codes.
func (s *Service) EnableTOTP(ctx context.Context, user account.User, password, code string) (codes []string, err error) {
	if _, err := s.Enrolment(ctx, user); err != nil {
		return nil, err
	}
	if err := s.confirm(ctx, user, password); err != nil {
		return nil, err
	}
	if err := s.checkCode(ctx, user, code); err != nil {
		return nil, err
	}
	err = s.change(ctx, func(orm *gorm.DB) error {
		if _, err := requireSamePassword(orm, user); err != nil {
			return err
		}
		err := orm.Exec(`WITH old AS (DELETE FROM recovery_codes WHERE user_id = ?) UPDATE users SET totp = true WHERE id = ?`, user.ID, user.ID).Error
		for range recoveryCodes {
			code := strings.ToLower(rand.Text()[:recoveryCodeSize])
			codes = append(codes, code[:recoveryCodeSize/2]+"-"+code[recoveryCodeSize/2:])
			err = errors.Join(err, orm.Exec(`INSERT INTO recovery_codes VALUES (?, ?)`, user.ID, ids.HashOf(code)).Error)
		}
		return err
	})
	return codes, err
}

// DisableTOTP turns the second factor off.
func (s *Service) DisableTOTP(ctx context.Context, user account.User, password string) error {
	if err := s.confirm(ctx, user, password); err != nil {
		return err
	}
	return s.change(ctx, func(orm *gorm.DB) error {
		if _, err := requireSamePassword(orm, user); err != nil {
			return err
		}
		return clearTOTP(orm, user.ID)
	})
}

func clearTOTP(orm *gorm.DB, userID string) error {
	err := orm.Exec(`
		WITH codes AS (DELETE FROM recovery_codes WHERE user_id = @user), key AS (DELETE FROM keyring WHERE name = @key)
		UPDATE users SET totp = false, totp_step = 0 WHERE id = @user`,
		map[string]any{"user": userID, "key": secretName(userID)}).Error
	if err != nil {
		return fmt.Errorf("turn the second factor off: %w", err)
	}
	return nil
}

// FinishSignIn trades a SecondStep and a code, from the app or the recovery list, for a session.
func (s *Service) FinishSignIn(ctx context.Context, secondStep, code string) (session Session, err error) {
	begun, err := s.Authenticate(ctx, SecondStep, secondStep)
	if begun == nil {
		tooLate := refusal.New(refusal.InvalidInput, "the sign-in took too long: begin again with your password")
		return session, cmp.Or[error](err, tooLate)
	}
	if err := s.checkCode(ctx, begun.User, code); err != nil {
		return session, err
	}
	err = s.change(ctx, func(orm *gorm.DB) (err error) {
		if _, err := begun.requireSession(orm); err != nil {
			return err
		}
		if err := orm.Exec(`DELETE FROM sessions WHERE id = ?`, begun.SessionID).Error; err != nil {
			return err
		}
		session, err = open(orm, begun.ID, Browser, "")
		return err
	})
	return session, err
}

// checkCode uses a code up.
func (s *Service) checkCode(ctx context.Context, user account.User, typed string) error {
	userID := user.ID
	tries := personal(user.Email, "code "+userID, triesFromOnePlace)
	if err := try(s.db.ORM(ctx), tries); err != nil {
		return err
	}
	var used *gorm.DB
	if code := strings.ToLower(strings.Join(strings.Fields(strings.ReplaceAll(typed, "-", "")), "")); len(code) != codeDigits {
		used = s.db.ORM(ctx).Exec(`DELETE FROM recovery_codes WHERE user_id = ? AND code_hash = ?`, userID, ids.HashOf(code))
	} else if step, err := s.stepOf(ctx, userID, code); err != nil {
		return err
	} else {
		used = s.db.ORM(ctx).Exec(`UPDATE users SET totp_step = ? WHERE id = ? AND totp_step < ?`, step, userID, step)
	}
	if used.Error == nil && used.RowsAffected == 0 {
		return refusal.Invalid("code", "is wrong or has been used: type the one that your app shows now")
	}
	forgive(s.db.ORM(ctx), tries)
	return used.Error
}

// stepOf returns the time step whose code this is, within one of now, or 0.
func (s *Service) stepOf(ctx context.Context, userID, code string) (int64, error) {
	stored, err := s.keyring.Get(ctx, secretName(userID))
	if errors.Is(err, keyring.ErrWrongKey) {
		return 0, refusal.Invalid("code", "cannot be checked, because the gateway's secret_key has changed: use a recovery code, or ask the operator for a reset").Because(err)
	}
	key, keyErr := otp.NewKeyFromURL(string(stored))
	now, nowErr := s.db.Now(ctx)
	if err := errors.Join(err, keyErr, nowErr); err != nil || stored == nil {
		return 0, err
	}
	for step := now.Unix()/stepSec - 1; step <= now.Unix()/stepSec+1; step++ {
		if right, err := hotp.GenerateCode(key.Secret(), uint64(step)); err == nil && subtle.ConstantTimeCompare([]byte(right), []byte(code)) == 1 {
			return step, nil
		}
	}
	return 0, nil
}

package account

import (
	"context"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger"
	"github.com/agentpay/agentpay/ledger/money"
)

// KeyStatus is where a key stands. Revocation is final.
type KeyStatus string

// The statuses of a key.
const (
	KeyActive  KeyStatus = "active"
	KeyPaused  KeyStatus = "paused"
	KeyRevoked KeyStatus = "revoked"
	// KeyExpired is never stored, so a later expiry brings the key back.
	KeyExpired KeyStatus = "expired"
)

// Key lets an agent spend one wallet. Its secret is stored only as a hash.
type Key struct {
	ID          string    `json:"id"`
	AccountID   string    `json:"account_id"`
	WalletID    string    `json:"wallet_id"`
	Name        string    `json:"name"`
	SecretHash  string    `json:"-"`
	Fingerprint string    `json:"fingerprint"`
	Status      KeyStatus `json:"status"`
	CreatedAt   time.Time `json:"created_at" gorm:"autoCreateTime:false"`
	// A child key has a parent. Its ancestors run from the account's own key down to that.
	ParentID  string   `json:"parent_id,omitzero"`
	Ancestors []string `json:"-" gorm:"serializer:json"`
	Policy
}

// Policy is what a key may do. A nil field sets no limit.
type Policy struct {
	Capabilities []string `json:"capabilities,omitzero" gorm:"serializer:json"`
	// These bound the open holds plus charges of the key and all below it: in a UTC day, in a UTC month, and for ever.
	DailyLimit    *money.Money `json:"daily_limit,omitempty"`
	MonthlyLimit  *money.Money `json:"monthly_limit,omitempty"`
	LifetimeLimit *money.Money `json:"lifetime_limit,omitempty"`
	// MaxCharge bounds the hold and the charge of one call.
	MaxCharge *money.Money `json:"max_charge,omitempty"`
	ExpiresAt *time.Time   `json:"expires_at,omitempty"`
	// Delegate lets the key mint children.
	Delegate bool `json:"delegate"`
}

// IssuedKey is a key with its secret, which cannot be read again.
type IssuedKey struct {
	Key
	Secret string `json:"secret"`
}

// TableName is for GORM.
func (Key) TableName() string { return "agent_keys" }

// Allows reports whether the policy covers a capability.
func (p Policy) Allows(capability string) bool {
	return p.Capabilities == nil || slices.Contains(p.Capabilities, capability)
}

// CreateKey issues a key on a wallet.
func (s *Service) CreateKey(ctx context.Context, walletID, name string, policy Policy) (IssuedKey, error) {
	name, err := CleanLabel("name", name)
	if err != nil {
		return IssuedKey{}, err
	}
	wallet, err := s.Wallet(ctx, walletID)
	if err == nil {
		policy.Capabilities, err = s.cleanCapabilities(wallet.AccountID, policy.Capabilities, nil)
	}
	if err != nil {
		return IssuedKey{}, err
	}
	issued := newKey(wallet.AccountID, wallet.ID)
	issued.Name, issued.Policy = name, policy
	err = s.change(ctx, wallet.AccountID, func(ctx context.Context, tx *database.Tx, book *ledger.Book) error {
		if policy.ExpiresAt != nil && !policy.ExpiresAt.After(book.Now()) {
			return refusal.Invalid("expires_at", "is in the past: give a later time, or leave it out")
		}
		issued.CreatedAt = book.Now()
		return tx.ORM(ctx).Clauses(clause.OnConflict{DoNothing: true}).Create(&issued.Key).Error
	})
	return issued, err
}

func newKey(accountID, walletID string) IssuedKey {
	secret := newSecret()
	return IssuedKey{Key{
		ID: ids.New("key"), AccountID: accountID, WalletID: walletID, SecretHash: ids.HashOf(secret), Fingerprint: fingerprintOf(secret), Status: KeyActive,
	}, secret}
}

// ParseExpiry reads a date, which stands for its start in UTC, or an RFC 3339 time. It is nil for no text.
func ParseExpiry(text string) (*time.Time, error) {
	if text = strings.TrimSpace(text); text == "" {
		return nil, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if moment, err := time.Parse(layout, text); err == nil {
			return &moment, nil
		}
	}
	return nil, refusal.Invalid("expires_at", "must be a UTC date or time, such as 2030-01-31 or 2030-01-31T18:00:00Z")
}

// cleanCapabilities lets a key keep one that has since been disabled.
func (s *Service) cleanCapabilities(accountID string, asked, kept []string) ([]string, error) {
	offered := s.capabilities(accountID)
	known := strings.Join(offered, ", ")
	if asked != nil && len(asked) == 0 {
		return nil, refusal.Invalid("capabilities", "is empty: name some of %s, or leave it out to allow all", known)
	}
	var cleaned []string
	for _, id := range asked {
		if id = strings.TrimSpace(id); !slices.Contains(offered, id) && !slices.Contains(kept, id) {
			return nil, refusal.Invalid("capabilities", "has %.80q, which is not in the catalogue: choose from %s", id, known)
		}
		if !slices.Contains(cleaned, id) {
			cleaned = append(cleaned, id)
		}
	}
	return cleaned, nil
}

// PauseKey refuses the key until ResumeKey.
func (s *Service) PauseKey(ctx context.Context, id string) (Key, error) {
	return s.editKey(ctx, id, Key{Status: KeyPaused})
}

// ResumeKey undoes PauseKey. It refuses a key that would stay paused.
func (s *Service) ResumeKey(ctx context.Context, id string) (Key, error) {
	var paused []string
	err := s.db.ORM(ctx).Raw(`SELECT id FROM agent_keys WHERE status = ? AND id IN (
		SELECT jsonb_array_elements_text(ancestors) FROM agent_keys WHERE id = ?) ORDER BY id`, KeyPaused, id).Scan(&paused).Error
	if err != nil {
		return Key{}, err
	}
	if len(paused) > 0 {
		return Key{}, refusal.New(refusal.KeyPaused, "%s, which is above this key, is paused: resume that first", paused[0])
	}
	return s.editKey(ctx, id, Key{Status: KeyActive})
}

// RevokeKey ends a key and all below it for good. None of their queued calls will start, and the next sweep releases them.
func (s *Service) RevokeKey(ctx context.Context, id string) (Key, error) {
	return s.editKey(ctx, id, Key{Status: KeyRevoked})
}

// RotateKey gives a key a new secret and ends the old one at once. Its status and its spend stay.
// Its children are revoked, since whoever had the old secret could have made them.
func (s *Service) RotateKey(ctx context.Context, id string) (IssuedKey, error) {
	secret := newSecret()
	key, err := s.editKey(ctx, id, Key{SecretHash: ids.HashOf(secret), Fingerprint: fingerprintOf(secret)})
	return IssuedKey{key, secret}, err
}

// EditKey replaces a key's name and policy. Calls that it has already made keep their holds.
func (s *Service) EditKey(ctx context.Context, id, name string, policy Policy) (Key, error) {
	return s.ReviseKey(ctx, id, func(Key) (string, Policy, error) { return name, policy, nil })
}

// ReviseKey is EditKey for a change that depends on the key as it stands, which revise is given under the lock.
func (s *Service) ReviseKey(ctx context.Context, id string, revise func(Key) (string, Policy, error)) (Key, error) {
	edit := func(current Key) (revised Key, err error) {
		if revised.Name, revised.Policy, err = revise(current); err != nil {
			return revised, err
		}
		if revised.Name, err = CleanLabel("name", revised.Name); err != nil {
			return revised, err
		}
		revised.Capabilities, err = s.cleanCapabilities(current.AccountID, revised.Capabilities, current.Capabilities)
		return revised, err
	}
	return s.writeKey(ctx, id, edit,
		"name", "capabilities", "daily_limit", "monthly_limit", "lifetime_limit", "max_charge", "expires_at", "delegate")
}

// Key returns a key by id.
func (s *Service) Key(ctx context.Context, id string) (Key, error) { return keyByID(s.db.ORM(ctx), id) }

// Fingerprint is how a secret, or a fingerprint itself, is shown.
func Fingerprint(secret string) string {
	if len(secret) < len(secretPrefix)+2*fingerprintChars {
		return secret
	}
	return fingerprintOf(secret)
}

// editKey writes the fields of edit that are not empty.
func (s *Service) editKey(ctx context.Context, id string, edit Key) (Key, error) {
	return s.writeKey(ctx, id, func(Key) (Key, error) { return edit, nil })
}

// writeKey writes these columns of the edit that decide makes under the lock, or with none its fields that are set.
func (s *Service) writeKey(
	ctx context.Context, id string, decide func(Key) (Key, error), columns ...string,
) (Key, error) {
	key, err := keyByID(s.db.ORM(ctx), id)
	if err != nil {
		return key, err
	}
	err = s.change(ctx, key.AccountID, func(ctx context.Context, tx *database.Tx, _ *ledger.Book) (err error) {
		if key, err = keyByID(tx.ORM(ctx), id); err != nil {
			return err
		}
		edit, err := decide(key)
		if err != nil {
			return err
		}
		if key.Status == KeyRevoked && edit.Status != KeyRevoked {
			return refusal.New(refusal.KeyInvalid, "key %s is revoked, which is final: create a new key", id)
		}
		if err = tx.ORM(ctx).Model(&key).Select(columns).Updates(edit).Error; err == nil {
			key, err = keyByID(tx.ORM(ctx), id) // GORM leaves a cleared limit in the struct.
		}
		if edit.Status == KeyRevoked || edit.SecretHash != "" {
			tx.Queue(`UPDATE agent_keys SET status = 'revoked' WHERE parent_id <> '' AND ancestors ? $1 AND status <> 'revoked'`, id)
		}
		return err
	})
	return key, err
}

// Keys lists an account's own keys, oldest first, without their children.
func (s *Service) Keys(ctx context.Context, accountID string) ([]Key, error) {
	now, err := s.db.Now(ctx)
	if err != nil {
		return nil, err
	}
	keys, err := listOf[Key](s.db.ORM(ctx).Where("parent_id = ''"), accountID)
	for i := range keys {
		keys[i] = keys[i].Within(nil, now)
	}
	return keys, err
}

func keyByID(orm *gorm.DB, id string) (Key, error) {
	// The argument is not repeated, in case it is a secret given by mistake.
	return take[Key](orm, "id", id, refusal.New(refusal.NotFound, "there is no such key: give its id, which begins with key_"))
}

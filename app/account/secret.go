package account

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"strings"
	"time"

	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
)

const (
	secretPrefix = "agk_"
	// secretBytes is enough entropy that a fast hash, with no salt, is safe to store.
	secretBytes      = 24
	fingerprintChars = 4
)

// Caller is who presented a secret. These facts never change for a secret, so they can be cached;
// whether the key may still be used is decided by Key.Accepts.
type Caller struct {
	KeyID, AccountID, WalletID string
	// RootID is the account's own key that this one is, or is below.
	RootID     string
	secretHash string
}

// Scope says whose idempotency keys the caller shares: its account's, or for a child key nobody's.
func (c Caller) Scope() string {
	if c.RootID != c.KeyID {
		return c.KeyID
	}
	return c.AccountID
}

// Sees reports whether the caller may read a call that was made in an account and a scope. A child sees only its own.
func (c Caller) Sees(accountID, scope string) bool {
	return c.Scope() == scope || c.Scope() == accountID
}

// Accepts refuses a caller whose key has been rotated, revoked or paused, or has expired.
func (k Key) Accepts(caller Caller) error {
	switch {
	case k.SecretHash != caller.secretHash || k.Status == KeyRevoked:
		return invalidKey()
	case k.Status == KeyExpired:
		return refusal.New(refusal.KeyInvalid, "this key expired at %s: ask whoever gave it to you for another", k.ExpiresAt.UTC().Format(time.RFC3339)).With("reason", "expired")
	case k.Status == KeyPaused:
		return refusal.New(refusal.KeyPaused, "this key, or a key above it, is paused: ask its owner to resume it, or use another key")
	}
	return nil
}

// Caller identifies whoever holds the key's current secret.
func (k Key) Caller() Caller {
	return Caller{KeyID: k.ID, AccountID: k.AccountID, WalletID: k.WalletID, RootID: k.Root(), secretHash: k.SecretHash}
}

// Authenticate returns the key for a secret, if it may be used now.
func (s *Service) Authenticate(ctx context.Context, secret string) (Key, error) {
	if !strings.HasPrefix(secret, secretPrefix) {
		return Key{}, invalidKey()
	}
	hash := ids.HashOf(secret)
	key, err := take[Key](s.db.ORM(ctx), "secret_hash", hash, invalidKey())
	if err == nil {
		key, err = inForce(s.db.ORM(ctx), key)
	}
	if err == nil {
		err = key.Accepts(key.Caller())
	}
	if err != nil {
		s.knownKeys.Remove(hash)
		return Key{}, err
	}
	s.knownKeys.Add(hash, key.Caller())
	return key, nil
}

// Identify is Authenticate without the database, for a secret seen before. It proves nothing about the key's
// state: use it only where Key.Accepts is then asked under the account's lock.
func (s *Service) Identify(ctx context.Context, secret string) (Caller, error) {
	if caller, known := s.knownKeys.Get(ids.HashOf(secret)); known {
		return caller, nil
	}
	key, err := s.Authenticate(ctx, secret)
	return key.Caller(), err
}

func invalidKey() error {
	return refusal.New(refusal.KeyInvalid,
		"the agent key is missing, unknown, rotated or revoked: send a current one as Authorization: Bearer agk_...")
}

func newSecret() string {
	random := make([]byte, secretBytes)
	_, _ = rand.Read(random) // It never fails.
	return secretPrefix + hex.EncodeToString(random)
}

func fingerprintOf(secret string) string {
	return secret[:len(secretPrefix)+fingerprintChars] + "..." + secret[len(secret)-fingerprintChars:]
}

package account

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"strings"
	"time"

	"github.com/agentpay/agentpay/internal/chores"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
)

const (
	secretPrefix = "agk_"
	// secretBytes is enough entropy that a fast hash, with no salt, is safe to store.
	secretBytes      = 24
	fingerprintChars = 4

	// wrongKeyMemory is how long a wrong secret is refused with no query.
	wrongKeyMemory = 10 * time.Minute
	// Beyond refusedKeysPerSecond in a process, a refused secret is answered late. One that works never is.
	refusedKeysPerSecond = 50
	lookupsAtOnceMax     = 3
	lookupWaitMax        = 10 * time.Second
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

// Authenticate returns the key for a secret, if it may be used now. A wrong secret costs no query the second time.
func (s *Service) Authenticate(ctx context.Context, secret string) (Key, error) {
	key, err := s.authenticate(ctx, secret)
	if refusal.From(err) == nil {
		return key, err
	}
	if _, calm := s.refusedKeys.take(time.Now(), time.Second/refusedKeysPerSecond); !calm {
		chores.Pause(ctx, refusalDelay)
	}
	return key, err
}

func (s *Service) authenticate(ctx context.Context, secret string) (Key, error) {
	hash := ids.HashOf(secret)
	if !strings.HasPrefix(secret, secretPrefix) || s.knownToBeWrong(hash) {
		return Key{}, invalidKey()
	}
	// Anybody can send new secrets, so those share a few connections.
	if !s.knownKeys.Contains(hash) {
		waiting, cancel := context.WithTimeout(ctx, lookupWaitMax)
		defer cancel()
		if !s.lookups.Take(waiting, "", 1) {
			return Key{}, refusal.New(refusal.ServiceUnavailable,
				"too many new keys are being looked up: send the same request again shortly")
		}
		defer s.lookups.Give("", 1)
	}
	key, wrong, err := s.lookUp(ctx, hash)
	if wrong {
		s.wrongKeys.Add(hash, time.Now())
	}
	return key, err
}

func (s *Service) knownToBeWrong(hash string) bool {
	foundAt, found := s.wrongKeys.Get(hash)
	return found && time.Since(foundAt) < wrongKeyMemory
}

// AuthenticateBought is Authenticate for a secret from SecretFor, whose key any process may be about to make.
// It always asks the database, and remembers no miss.
func (s *Service) AuthenticateBought(ctx context.Context, secret string) (Key, error) {
	hash := ids.HashOf(secret)
	s.wrongKeys.Remove(hash)
	key, _, err := s.lookUp(ctx, hash)
	return key, err
}

// lookUp reads a key by the hash of its secret. Wrong means that it is unknown or revoked, which does not pass.
func (s *Service) lookUp(ctx context.Context, hash string) (_ Key, wrong bool, err error) {
	key, err := take[Key](s.db.ORM(ctx), "secret_hash", hash, invalidKey())
	wrong = refusal.Is(err, refusal.KeyInvalid)
	if err == nil {
		key, err = inForce(s.db.ORM(ctx), key)
	}
	if err == nil {
		wrong, err = key.Status == KeyRevoked, key.Accepts(key.Caller())
	}
	if refusal.From(err) != nil {
		s.knownKeys.Remove(hash)
	}
	if err != nil {
		return Key{}, wrong, err
	}
	s.knownKeys.Add(hash, key.Caller())
	return key, false, nil
}

// Identify is Authenticate without the database, for a secret seen before. It proves nothing about the key's
// state: use it only where Key.Accepts is then asked, or to choose whose bounds a request counts against.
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

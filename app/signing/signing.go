// Package signing keeps the keys that sign results. The newest signs, and older ones stay listed until they are revoked.
package signing

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/keyring"
	"github.com/agentpay/agentpay/internal/refusal"
)

// Path is where the keys are published.
const Path = "/.well-known/pg1-signing-key"

const idBytes, listedMax = 8, 1000

// Keys is safe for concurrent use.
type Keys struct {
	DB      *database.DB
	Keyring keyring.Keyring

	opened atomic.Pointer[ed25519.PrivateKey]
}

// Key is a listed key.
type Key struct {
	ID        string    `json:"kid"`
	Public    []byte    `json:"-"`
	CreatedAt time.Time `json:"created_at"`
}

func idOf(key ed25519.PrivateKey) string {
	hash := sha256.Sum256(key.Public().(ed25519.PublicKey))
	return fmt.Sprintf("%x", hash[:idBytes])
}

func secretName(id string) string { return "signing:" + id }

// List returns the keys, newest first, and makes the first if there is none.
func (k *Keys) List(ctx context.Context) ([]Key, error) { return k.newest(ctx, listedMax) }

func (k *Keys) newest(ctx context.Context, limit int) (keys []Key, err error) {
	read := func() error {
		return k.DB.ORM(ctx).Table("signing_keys").Order("place DESC").Limit(limit).Find(&keys).Error
	}
	if err = read(); err == nil && len(keys) == 0 {
		// Two that make one at the same instant may both list it, and then either's signatures verify.
		_, err = k.add(ctx, `WITH listed AS (INSERT INTO signing_keys (id, public) SELECT @id, @public WHERE NOT EXISTS (SELECT FROM signing_keys) RETURNING id)
			DELETE FROM keyring WHERE name = @prefix || @id AND NOT EXISTS (SELECT FROM listed)`)
		err = errors.Join(err, read())
	}
	if err == nil && len(keys) == 0 {
		err = errors.New("the new key was revoked at once")
	}
	return keys, err
}

// Current asks the database every time, so that a rotation or revocation holds at once in every process.
func (k *Keys) Current(ctx context.Context) (id string, key ed25519.PrivateKey, err error) {
	if id, key, err = k.current(ctx); err != nil {
		return k.current(ctx) // A rotation may have come between its two reads.
	}
	return id, key, nil
}

func (k *Keys) current(ctx context.Context) (string, ed25519.PrivateKey, error) {
	keys, err := k.newest(ctx, 1)
	if err != nil {
		return "", nil, err
	}
	id := keys[0].ID
	if opened := k.opened.Load(); opened != nil && idOf(*opened) == id {
		return id, *opened, nil
	}
	seed, err := k.Keyring.Get(ctx, secretName(id))
	if len(seed) != ed25519.SeedSize {
		return "", nil, fmt.Errorf("open the signing key (`agentpay signing-key rotate` makes a new one): %w", cmp.Or(err, errors.New("it is not in the keyring")))
	}
	key := ed25519.NewKeyFromSeed(seed)
	k.opened.Store(&key)
	return id, key, nil
}

// Public returns nil for a key that is not listed.
func (k *Keys) Public(ctx context.Context, id string) (ed25519.PublicKey, error) {
	var key Key
	err := k.DB.ORM(ctx).Table("signing_keys").Where("id = ?", id).Find(&key).Error
	return key.Public, err
}

// Rotate makes a new key the one that signs, and destroys the private halves of the others.
func (k *Keys) Rotate(ctx context.Context) (id string, err error) {
	return k.add(ctx, `WITH retired AS (DELETE FROM keyring USING signing_keys WHERE name = @prefix || id) INSERT INTO signing_keys (id, public) VALUES (@id, @public)`)
}

// add seals a new key, and then has a statement list it.
func (k *Keys) add(ctx context.Context, statement string) (id string, err error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return "", err
	}
	id = idOf(private)
	if err := k.Keyring.Put(ctx, secretName(id), private.Seed()); err != nil {
		return "", err
	}
	return id, k.DB.ORM(ctx).Exec(statement, map[string]any{"prefix": secretName(""), "id": id, "public": []byte(public)}).Error
}

// Revoke unlists a key, so that nothing it signed verifies. If it is the one that signs, a new one replaces it first.
func (k *Keys) Revoke(ctx context.Context, id string) error {
	keys, err := k.newest(ctx, 1)
	if err == nil && keys[0].ID == id {
		_, err = k.Rotate(ctx)
	}
	if err != nil {
		return err
	}
	if removed := k.DB.ORM(ctx).Exec(`DELETE FROM signing_keys WHERE id = ?`, id); removed.RowsAffected == 0 {
		return cmp.Or[error](removed.Error, refusal.New(refusal.NotFound, "there is no such signing key: `agentpay signing-key list` gives their ids"))
	}
	return nil
}

// Set is the keys as a JWKS.
func (k *Keys) Set(ctx context.Context) (set jose.JSONWebKeySet, err error) {
	keys, err := k.List(ctx)
	for _, key := range keys {
		set.Keys = append(set.Keys, jose.JSONWebKey{Key: ed25519.PublicKey(key.Public), KeyID: key.ID, Algorithm: string(jose.EdDSA), Use: "sig"})
	}
	return set, err
}

package account

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
)

// SecretFor derives a key's secret from one that its buyer already has, so that it can be given again and never stored.
func SecretFor(claim string) string {
	hash := sha256.Sum256([]byte("agentpay bought key\n" + claim))
	return secretPrefix + hex.EncodeToString(hash[:secretBytes])
}

// OpenForBuyer makes an account with no user, its one wallet, and a key with this secret, unless a twin of the request has.
// The account is named for its payer, which is how the operator can find it.
func (s *Service) OpenForBuyer(ctx context.Context, payer, secret string) (Key, error) {
	const nameDigits = 8
	accountID, walletID, keyID, hash := ids.New("acc"), ids.New("wal"), ids.New("key"), ids.HashOf(secret)
	err := database.Retry(ctx, func() error {
		return s.db.Transact(ctx, func(_ context.Context, tx *database.Tx) error {
			tx.Queue(`WITH account AS (INSERT INTO accounts (id, name) VALUES ($1, $4) RETURNING id),
					wallet AS (INSERT INTO wallets (id, account_id, name) SELECT $2, id, 'Credits' FROM account RETURNING id, account_id)
				INSERT INTO agent_keys (id, account_id, wallet_id, name, secret_hash, fingerprint, status)
				SELECT $3, account_id, id, 'Bought with USDC', $5, $6, 'active' FROM wallet`,
				accountID, walletID, keyID, "credits-"+strings.ToLower(payer)+"-"+hash[:nameDigits], hash, fingerprintOf(secret))
			return nil
		})
	})
	key, readErr := s.AuthenticateBought(ctx, secret)
	switch {
	case err == nil || readErr == nil:
		return key, readErr
	case database.Violates(err, "accounts_name_key") || database.Violates(err, "agent_keys_secret_hash_key"):
		return key, refusal.New(refusal.IdempotencyConflict, "this Idempotency-Key bought a key that has since been rotated or revoked: use a new one")
	}
	return key, err
}

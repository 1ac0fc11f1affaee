package account

import (
	"context"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/refusal"
)

// Callers with no key pay by x402 through one account of the operator's, so that their calls take the same path as any
// other. It has no user, and its key has no secret.
const (
	// KeylessKeyID is that key.
	KeylessKeyID     = "key_00000000000000000000000000000000"
	keylessAccountID = "acc_00000000000000000000000000000000"
	keylessWalletID  = "wal_00000000000000000000000000000000"
)

// Keyless returns the key that callers with none share, and makes it when it is first needed.
func (s *Service) Keyless(ctx context.Context) (Key, error) {
	key, err := s.Key(ctx, KeylessKeyID)
	if !refusal.Is(err, refusal.NotFound) {
		return key, err
	}
	if _, err := OpenKeyless(ctx, s.db); err != nil {
		return key, err
	}
	return s.Key(ctx, KeylessKeyID)
}

// OpenKeyless makes that key, with its account and wallet, unless they exist.
func OpenKeyless(ctx context.Context, db *database.DB) (Caller, error) {
	shared := Caller{
		KeyID: KeylessKeyID, RootID: KeylessKeyID, AccountID: keylessAccountID, WalletID: keylessWalletID, secretHash: "none",
	}
	return shared, db.Transact(ctx, func(_ context.Context, tx *database.Tx) error {
		openKeylessWallet(tx, shared, "Unclaimed payments", "Paid by x402")
		return nil
	})
}

// openKeylessWallet makes the account, a wallet in it and that wallet's key, where they are missing.
func openKeylessWallet(tx *database.Tx, key Caller, walletName, keyName string) {
	tx.Queue(`INSERT INTO accounts (id, name) VALUES ($1, 'Callers with no key') ON CONFLICT DO NOTHING`, keylessAccountID)
	tx.Queue(`INSERT INTO wallets (id, account_id, name) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		key.WalletID, keylessAccountID, walletName)
	tx.Queue(`INSERT INTO agent_keys (id, account_id, wallet_id, name, secret_hash, fingerprint, status)
		VALUES ($1, $2, $3, $4, $5, 'none', 'active') ON CONFLICT DO NOTHING`,
		key.KeyID, keylessAccountID, key.WalletID, keyName, key.secretHash)
}

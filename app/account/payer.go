package account

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/ethereum/go-ethereum/common"

	"github.com/agentpay/agentpay/internal/database"
)

// PayerCreditReference stands between an account's id and a payment's, in the postings that move a payer's credit.
const PayerCreditReference = ":credit-of-payer:"

// PayerCredit names the wallet that holds money owed to an address on chain, and the key that spends it. Both are in
// the account of callers with no key. The key has no secret: a new signature by the address stands in for one.
func PayerCredit(payer common.Address) Caller {
	hash := sha256.Sum256(payer.Bytes())
	keyID, walletID := fmt.Sprintf("key_%x", hash[:16]), fmt.Sprintf("wal_%x", hash[:16])
	return Caller{KeyID: keyID, RootID: keyID, AccountID: keylessAccountID, WalletID: walletID, secretHash: "none:" + keyID}
}

// OpenPayerCredit makes the wallet and the key of PayerCredit, unless they exist.
func OpenPayerCredit(ctx context.Context, db *database.DB, payer common.Address) error {
	credit := PayerCredit(payer)
	err := database.Retry(ctx, func() error {
		return db.Transact(ctx, func(_ context.Context, tx *database.Tx) error {
			openKeylessWallet(tx, credit, "Credit of "+payer.Hex(), "Paid from the credit of "+payer.Hex())
			return nil
		})
	})
	if err != nil {
		return fmt.Errorf("open the credit of %s: %w", payer, err)
	}
	return nil
}

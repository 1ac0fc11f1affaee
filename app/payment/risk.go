package payment

import (
	"context"
	"fmt"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"gorm.io/gorm"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger/money"
	"github.com/agentpay/agentpay/x402"
)

// suspension is how long a payment that failed by its payer's doing bars that payer and that key from credit.
const suspension = 24 * time.Hour

// CheckCredit refuses a key that is suspended, and everyone once the day's loss has reached its cap.
func (s *Service) CheckCredit(ctx context.Context, keyID string) error {
	return s.checkCredit(s.db.ORM(ctx), keyID, nil)
}

// checkCredit reads both from the failed payments themselves, so money that arrives late undoes them.
// A key shares its suspension with all in its tree, or a new child would be a way round it.
func (s *Service) checkCredit(orm *gorm.DB, keyID string, payer *common.Address) error {
	if keyID == account.KeylessKeyID {
		keyID = "" // One stranger's fault must not suspend them all.
	}
	var standing struct {
		Loss     money.Money
		LastFail *time.Time
	}
	err := orm.Raw(`
		SELECT coalesce(sum(amount) FILTER (WHERE ended_at >= date_trunc('day', now, 'UTC')), 0) AS loss,
			max(ended_at) FILTER (WHERE payer_fault AND (payer = ? OR
				(SELECT coalesce(ancestors ->> 0, id) FROM agent_keys WHERE id = key_id) = (SELECT coalesce(ancestors ->> 0, id) FROM agent_keys WHERE id = ?))) AS last_fail
		FROM agentpay_now() now, payments WHERE status = 'failed' AND on_credit AND ended_at > now - ?::interval`,
		payer, keyID, suspension).Scan(&standing).Error
	switch {
	case err != nil:
		return fmt.Errorf("read the failed payments: %w", err)
	case standing.LastFail != nil:
		until := standing.LastFail.Add(suspension).UTC()
		return refusal.New(refusal.PolicyDenied, "a payment by this key or this payer failed, so neither may pay per call until %s: pay from the wallet",
			until.Format(time.RFC3339)).With("reason", "x402_suspended").With("suspended_until", until.Unix())
	case standing.Loss.IsPositive() && !standing.Loss.Less(s.rail.DailyLoss):
		return refusal.New(refusal.X402DailyLoss, "paying per call is closed until 00:00 UTC, because too many payments failed today: pay from the wallet")
	}
	return nil
}

// checkBalance counts the payer's other claims against its balance, since a balance that covers one payment
// verifies any number of them. One paid after the block that the balance was read at still counts.
func checkBalance(orm *gorm.DB, payment *Payment, inspection x402.Inspection) error {
	var promised struct{ Amount money.Money }
	err := orm.Raw(`
		SELECT coalesce(sum(amount), 0) AS amount FROM payments
		WHERE payer = ? AND created_at > ? AND chain_id = ? AND asset = ?
			AND (ended_at IS NULL AND valid_before > ? OR status = 'paid' AND tx_block > ?)`,
		payment.Payer, payment.CreatedAt.Add(-settleTimeMax-finalCheckAfter), payment.ChainID, payment.Asset,
		payment.CreatedAt, inspection.Block).Scan(&promised).Error
	if err != nil {
		return fmt.Errorf("sum the payer's claims: %w", err)
	}
	if inspection.Balance.Less(promised.Amount.Add(payment.Amount)) {
		return refusal.New(refusal.PaymentInvalid,
			"the payer has %s USDC, with %s promised to payments in flight, and this one needs %s: add USDC, then sign this challenge",
			inspection.Balance, promised.Amount, payment.Amount).With("reason", InsufficientFunds)
	}
	return nil
}

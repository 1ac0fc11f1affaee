// Package deposit lets an agent fill its own wallet with USDC. A deposit is an order for an amount, and the
// payment that it gets.
package deposit

import (
	"context"
	"time"

	"gorm.io/gorm"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger/money"
)

// Purpose is the name under which a Service takes payments.
const Purpose = "deposit"

// Status is where a deposit stands.
type Status string

// The statuses of a deposit.
const (
	// Pending and Expired have no payment that could have been submitted.
	Pending      Status = "pending"
	Expired      Status = "expired"
	Settling     Status = "settling"
	ManualReview Status = "manual_review"
	Credited     Status = "credited"
	Failed       Status = "failed"
)

// Deposit is a deposit as its caller sees it.
type Deposit struct {
	ID        string      `json:"id"`
	Status    Status      `json:"status"`
	Amount    money.Money `json:"amount"`
	Currency  string      `json:"currency"`
	WalletID  string      `json:"wallet_id"`
	PaymentID string      `json:"payment_id,omitzero"`
	Network   string      `json:"network,omitzero"`
	Payer     string      `json:"payer,omitzero"`
	TxHash    string      `json:"tx_hash,omitzero"`
	// Reason says why it failed.
	Reason     string `json:"reason,omitzero"`
	CreatedAt  int64  `json:"created_at"`
	ExpiresAt  int64  `json:"expires_at"`
	CreditedAt int64  `json:"credited_at,omitzero"`

	// Payment is nil until there is one.
	Payment *payment.Payment `json:"-"`
}

// Config is what a Service is made of.
type Config struct {
	DB       *database.DB
	Payments *payment.Service
	// OrderLife is how long an order waits for a payment.
	OrderLife time.Duration
}

// Service opens, confirms and credits deposits. It is safe for concurrent use.
type Service struct{ config Config }

// New returns a Service. Give it to the payment service as its Purpose and as its fallback.
func New(config Config) *Service { return &Service{config} }

// order is a row of deposits.
type order struct {
	ID, AccountID, WalletID, KeyID string
	IdempotencyKey, PaymentID      *string
	Amount                         money.Money
	CreatedAt, ExpiresAt           time.Time
	CreditedAt                     *time.Time
}

func (order) TableName() string { return "deposits" }

// Get returns a deposit into the caller's wallet.
func (s *Service) Get(ctx context.Context, caller account.Caller, id string) (Deposit, error) {
	found, err := s.find(s.config.DB.ORM(ctx).Where("wallet_id = ?", caller.WalletID), id)
	if err != nil {
		return Deposit{}, err
	}
	return s.view(ctx, found)
}

func (s *Service) find(among *gorm.DB, id string) (found *order, err error) {
	if ids.Valid("dep", id) {
		found, err = database.First[order](among.Where("id = ?", id))
	}
	if found == nil && err == nil {
		err = refusal.New(refusal.NotFound, "this key has no such deposit: check the id, which begins with dep_")
	}
	return found, err
}

func (s *Service) view(ctx context.Context, row *order) (Deposit, error) {
	now, err := s.config.DB.Now(ctx)
	if err != nil {
		return Deposit{}, err
	}
	shown := row.pending()
	if !now.Before(row.ExpiresAt) {
		shown.Status = Expired
	}
	if row.PaymentID == nil {
		return shown, nil
	}
	paid, err := s.config.Payments.Get(ctx, *row.PaymentID)
	if err != nil || paid.Status == payment.Released && !paid.FromCredit {
		return shown, err
	}
	return shown.with(paid, row.CreditedAt), nil
}

func (o order) pending() Deposit {
	return Deposit{ID: o.ID, Status: Pending, Amount: o.Amount, Currency: "USD", WalletID: o.WalletID, CreatedAt: o.CreatedAt.Unix(), ExpiresAt: o.ExpiresAt.Unix()}
}

// with shows an order that has a payment.
func (d Deposit) with(paid payment.Payment, creditedAt *time.Time) Deposit {
	shown := d
	shown.Payment, shown.PaymentID, shown.Network, shown.Payer = &paid, paid.ID, paid.Terms.Network.Name, paid.Payer.Hex()
	switch {
	case creditedAt != nil:
		shown.Status, shown.TxHash, shown.CreditedAt = Credited, paid.TxHash.Hex(), creditedAt.Unix()
	case paid.FromCredit: // Its claim moved its payer's credit to the wallet, so it has no transaction of its own.
		shown.Status, shown.CreditedAt = Credited, paid.CreatedAt.Unix()
	case paid.Status == payment.Failed:
		shown.Status, shown.Reason = Failed, paid.Detail
	case paid.Status == payment.Review:
		shown.Status = ManualReview
	case paid.Status != payment.Claimed:
		shown.Status = Settling
	}
	return shown
}

// unpaid reports whether a challenge for the deposit can do no harm.
func (d Deposit) unpaid() bool { return d.Status == Pending || d.Status == Expired }

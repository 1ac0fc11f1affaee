// Package ledger keeps balances and the append-only postings that explain them.
//
// A change runs inside a database transaction: Lock the accounts, Open a Book on them, move money in plain Go,
// then Write. The ledger knows nothing of what the money buys; a reference ties each posting to its cause.
package ledger

import (
	"time"

	"github.com/agentpay/agentpay/ledger/money"
)

// Balance names one side of a posting.
type Balance string

// Only the first three have a running total. The others belong to the operator and exist as postings alone,
// because a row that every call updates would make all calls queue behind each other.
const (
	main      Balance = "main"
	available Balance = "available"
	held      Balance = "held"
	revenue   Balance = "revenue"
	grants    Balance = "grants"
	chain     Balance = "chain"
)

// Type says why money moved, and fixes its direction.
type Type string

// The types of posting.
const (
	AccountCredit      Type = "account_credit"
	AccountDebit       Type = "account_debit"
	Refund             Type = "refund"
	TransferCredit     Type = "transfer_credit"
	TransferDebit      Type = "transfer_debit"
	DepositCredit      Type = "deposit_credit"
	CallPayment        Type = "call_payment"
	ReservationHold    Type = "reservation_hold"
	ReservationRelease Type = "reservation_release"
	SettlementDebit    Type = "settlement_debit"
)

// directions is repeated by the postings_direction constraint.
var directions = map[Type]struct{ debit, credit Balance }{
	AccountCredit:      {grants, main},
	AccountDebit:       {main, grants},
	Refund:             {revenue, main},
	TransferCredit:     {main, available},
	TransferDebit:      {available, main},
	DepositCredit:      {chain, available},
	CallPayment:        {chain, revenue},
	ReservationHold:    {available, held},
	ReservationRelease: {held, available},
	SettlementDebit:    {held, revenue},
}

// Posting moves a positive amount out of the Debit balance and into the Credit one, so it cannot be unbalanced.
type Posting struct {
	ID        int64
	Reference string
	Leg       int
	Type      Type
	Debit     Balance
	Credit    Balance
	Amount    money.Money
	AccountID string
	CreatedAt time.Time

	// PaymentID is set when the money comes from the chain. The database allows each payment one such posting.
	PaymentID string `gorm:"default:null"`

	// These are set when the posting touches a wallet.
	WalletID       string `gorm:"default:null"`
	Line           int64  `gorm:"default:null"`
	AvailableAfter *money.Money
	HeldAfter      *money.Money
}

// Wallet is money set aside for agents. Available can be spent; Held is reserved by work in progress.
type Wallet struct {
	ID        string      `json:"id"`
	AccountID string      `json:"account_id"`
	Name      string      `json:"name"`
	Frozen    bool        `json:"frozen"`
	Available money.Money `json:"available"`
	Held      money.Money `json:"held"`
	// Lines counts the wallet's postings.
	Lines int64 `json:"lines"`
}

// Status is "active" or "frozen".
func (w Wallet) Status() string {
	if w.Frozen {
		return "frozen"
	}
	return "active"
}

// Hold is money reserved in a wallet until it is settled or released.
type Hold struct {
	Reference string
	WalletID  string
	Amount    money.Money
}

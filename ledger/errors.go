package ledger

import (
	"errors"

	"github.com/agentpay/agentpay/internal/database"
)

// A Book that returns one of these has changed nothing.
var (
	ErrInsufficientFunds = errors.New("insufficient funds")
	ErrWalletFrozen      = errors.New("the wallet is frozen")
	ErrNotPositive       = errors.New("the amount must be above zero")
	ErrNotOpen           = errors.New("the book was not opened on this account or wallet")
)

// ReferenceUsed reports whether a commit failed because it would have posted a reference twice,
// or closed a hold twice.
func ReferenceUsed(err error) bool { return database.Violates(err, "postings_once") }

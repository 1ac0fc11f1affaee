package capabilities

import (
	"errors"

	"github.com/agentpay/agentpay/ledger/money"
)

// billed is a failure that the operator has paid for.
type billed struct {
	error
	cost *money.Money
}

func (b billed) Unwrap() error { return b.error }

// Billed adds to an error what the provider says the failed work cost. Either may be nil.
func Billed(err error, cost *money.Money) error {
	if err == nil || cost == nil {
		return err
	}
	return billed{err, cost}
}

// CostOf returns the cost that Billed added to an error, or nil.
func CostOf(err error) *money.Money {
	failure, _ := errors.AsType[billed](err)
	return failure.cost
}

package invocation

import (
	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/ledger/money"
)

// The limits that can keep a charge below its price, beside the budgets.
const (
	cappedByRequest  = "max_charge"
	cappedByKey      = "key_max_charge"
	cappedByHold     = "hold"
	cappedByOperator = store.CappedByOperator
)

// charge settles a delivered call by its bill.
func (b *batch) charge(call *store.Call) error {
	price := call.Bill.Price()
	charge, cappedBy := b.collectable(call, price)
	call.CappedBy, call.ErrorCode, call.ErrorMessage = cappedBy, "", ""
	return b.settle(call, price, charge, nil)
}

// collectable is how much of a price the caller pays. An excess over the hold is lowered to the request's
// max_charge and to each limit in the key's line, and is taken only if the wallet can cover all that is left of it.
func (b *batch) collectable(call *store.Call, price money.Money) (charge money.Money, cappedBy string) {
	if charge = price; !call.Reserved.Less(price) {
		return charge, ""
	}
	lower := func(ceiling *money.Money, name string) {
		if ceiling != nil && ceiling.Less(charge) {
			charge, cappedBy = money.Max(*ceiling, call.Reserved), name
		}
	}
	key, wallet := b.Key(call.KeyID), b.Wallet(call.WalletID)
	lower(call.MaxCharge, cappedByRequest)
	lower(key.MaxCharge, cappedByKey)
	for _, each := range b.budgets(call.KeyID, call.CreatedAt) {
		otherSpend := each.spent.Sub(call.Reserved)
		lower(new(each.limit.Sub(otherSpend)), each.name)
	}
	if wallet.Frozen || wallet.Available.Less(charge.Sub(call.Reserved)) {
		lower(&call.Reserved, cappedByHold)
	}
	return charge, cappedBy
}

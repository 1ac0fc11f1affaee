package store

import "github.com/agentpay/agentpay/internal/database"

// Payment is how a payment stands under its account's lock.
type Payment struct {
	ID     string
	Status string
	// Booked means that its money has been posted, to a call or to a wallet.
	Booked bool
}

// Payment returns the payment that a step needs. It is zero if there is none.
func (b *Batch) Payment(id string) Payment { return b.payments[id] }

func (b *Batch) readPayments(tx *database.Tx, needs []Needs) {
	wanted := set{}
	for _, need := range needs {
		if need.PaymentID != "" {
			wanted[need.PaymentID] = true
		}
	}
	if len(wanted) == 0 {
		return
	}
	b.payments = map[string]Payment{}
	database.QueueRead(tx, func(payment *Payment) { b.payments[payment.ID] = *payment }, `
		SELECT id, status, EXISTS (SELECT FROM postings WHERE payment_id = payments.id) AS booked
		FROM payments WHERE id = ANY($1::text[])`, wanted.list())
}

package invocation

import (
	"context"
	"time"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/app/payment"
)

// askChainTimeMax bounds what a reply waits to learn whether a call that was not charged was paid for all the same.
const askChainTimeMax = 10 * time.Second

// askChain returns a call as it is once the chain has been asked about the payment that it gave up, if it gave one up.
func (s *Service) askChain(ctx context.Context, call *store.Call) (*store.Call, payment.Standing, error) {
	if call.PaymentID == "" || call.Billing == BillOpen || call.Charged.IsPositive() {
		return call, payment.Unpaid, nil
	}
	asking, cancel := context.WithTimeout(ctx, askChainTimeMax)
	defer cancel()
	_, standing, _ := s.config.Payments.AskChain(asking, call.PaymentID) // With an error the standing is unknown, and the reply says so.
	if standing != payment.Booked {
		return call, standing, nil
	}
	// The money may have bought the call after all.
	call, err := s.find(ctx, call.ID)
	return call, standing, err
}

// addReceipts tells each call what the chain has shown of its payment.
func (s *Service) addReceipts(ctx context.Context, calls []Invocation) error {
	byPayment := map[string]*Invocation{}
	var paymentIDs []string
	for i, call := range calls {
		if call.Billing.PaymentID != "" && call.Billing.Status != BillOpen {
			byPayment[call.Billing.PaymentID] = &calls[i]
			paymentIDs = append(paymentIDs, call.Billing.PaymentID)
		}
	}
	if len(paymentIDs) == 0 {
		return nil
	}
	payments, err := s.config.Payments.List(ctx, paymentIDs...)
	for _, paid := range payments {
		byPayment[paid.ID].addReceipt(paid)
	}
	return err
}

func (i *Invocation) addReceipt(paid payment.Payment) {
	if paid.TxHash != nil {
		i.Payment, i.Billing.TxHash = &paid, paid.TxHash.Hex()
	}
	if i.Billing.Charged.IsPositive() {
		return
	}
	if paid.Status == payment.Paid {
		i.Standing = paid.StoredStanding()
	}
	if i.Standing == payment.Booked {
		i.Billing.Credited = paid.Amount
	}
	// The stored message says that nothing was charged, which its reader would take to mean that no money moved.
	if i.Standing != payment.Unpaid && i.Error != nil {
		i.Error.Message = "the call ended with " + string(i.Error.Code) + " and has no result. " + paid.Explain(i.Standing)
	}
}

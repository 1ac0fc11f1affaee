package invocation

import (
	"context"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/internal/refusal"
)

// admitPrepaid admits a request that came by x402 as a wallet's call, because its money is in the ledger already:
// its payer had credit, or its payment was collected upfront.
func (s *Service) admitPrepaid(ctx context.Context, asked admission, claim payment.Payment) (*store.Call, error) {
	asked.X402 = nil
	if claim.CreditsPayer() {
		asked.Caller = account.PayerCredit(claim.Payer)
	}
	return s.admit(ctx, asked)
}

// admitUpfront collects a verified payment and then admits its call.
func (s *Service) admitUpfront(ctx context.Context, asked admission, claim payment.Payment) (*store.Call, error) {
	if err := s.config.Payments.CollectUpfront(ctx, claim.ID, asked.wait); err != nil {
		return nil, err
	}
	call, err := s.admitPrepaid(ctx, asked, claim)
	if refused := refusal.From(err); refused != nil {
		refused.Message += ". " + claim.Explain(payment.Booked)
	}
	return call, err
}

// addUpfrontReceipt shows a request that came by x402 the payment that was collected before its call, if one was.
func (s *Service) addUpfrontReceipt(ctx context.Context, call *store.Call, shown *Invocation) {
	// The caller must learn of its call even if this cannot be read.
	paid, _ := s.config.Payments.PaidUpfront(ctx, slotOf(call.Scope, call.IdempotencyKey), call.RequestHash)
	if paid != nil && shown.Billing.Status != BillOpen {
		shown.Billing.PaymentID = paid.ID
		shown.addReceipt(*paid)
	}
}

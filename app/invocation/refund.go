package invocation

import (
	"context"
	"fmt"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger/money"
)

// Refund returns a call's whole charge to its wallet with new postings, and takes it off the key's spend for
// that day. It is the operator's act. Refunding again changes nothing.
func (s *Service) Refund(ctx context.Context, id string) (Invocation, error) {
	call, err := s.find(ctx, id)
	if err != nil {
		return Invocation{}, err
	}
	walletID, err := s.refundWallet(ctx, call)
	if err != nil {
		return Invocation{}, err
	}
	transfer := ids.New("xfr")
	refunding := stepOn(call.Ref(), func(b *batch, call *store.Call) error {
		if call.Charged.IsZero() {
			return refusal.Invalid("invocation", "%s has not been charged, so there is nothing to refund", id)
		}
		if call.Refunded.IsPositive() {
			return nil
		}
		// The money passes through the main balance, so the wallet's ledger shows a type that clients know.
		if err := b.Refund("refund:"+call.ID, call.AccountID, call.Charged); err != nil {
			return fmt.Errorf("refund %s: %w", id, err)
		}
		if err := b.Fund(transfer, walletID, call.Charged); err != nil {
			return fmt.Errorf("return the refund of %s to its wallet: %w", id, err)
		}
		b.Amend(call, func() { call.Refunded = call.Charged })
		b.Spend(call.KeyID, call.CreatedAt, money.Zero.Sub(call.Refunded))
		return nil
	})
	refunding.needs.WalletID = walletID
	call, err = s.do(refunding)
	if err != nil {
		return Invocation{}, err
	}
	return view(call), nil
}

// refundWallet is the call's own, unless it was paid for with no key. Then it is its payer's credit.
func (s *Service) refundWallet(ctx context.Context, call *store.Call) (string, error) {
	if call.PaymentID == "" {
		return call.WalletID, nil
	}
	paid, err := s.config.Payments.Get(ctx, call.PaymentID)
	if err != nil {
		return "", err
	}
	walletID, _, err := s.config.Payments.Beneficiary(ctx, paid)
	return walletID, err
}

package deposit

import (
	"context"
	"fmt"
	"time"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger/money"
	"github.com/agentpay/agentpay/x402"
)

// Request asks for a deposit's challenge or, with a Proof, pays it.
type Request struct {
	Caller account.Caller
	// ID names a deposit. Without one the request finds or opens an order for Amount, by default the least allowed.
	ID     string
	Amount *money.Money
	// Least, if set, replaces AmountMin.
	Least money.Money
	// IdempotencyKey may be empty.
	IdempotencyKey string
	// Proof is the value of a payment header, or empty.
	Proof string
	// URL is the absolute URL under which each deposit has its own.
	URL string
	// Wait bounds the wait for the chain.
	Wait time.Duration
}

// CheckAmount is the check that Pay makes of an Amount.
func (r Request) CheckAmount() error { return checkAmount(*r.Amount, r.Least) }

// Pay returns the deposit once it has a payment. Until then it returns a *payment.Demand.
func (s *Service) Pay(ctx context.Context, request Request) (Deposit, error) {
	if !s.config.Payments.Enabled() {
		return Deposit{}, refusal.New(refusal.ProviderUnavailable,
			"this gateway takes no USDC: ask its operator to credit the account, or to set up x402").With("reason", "provider_unconfigured")
	}
	named, amount, err := s.resolve(ctx, request)
	if err != nil {
		return Deposit{}, err
	}
	if request.Proof == "" {
		err = payment.Required(fmt.Sprintf(". Stock clients cap a payment at $1 or less: raise spendControls.maxAmountPerPayment "+
			"in @x402/fetch, or pass %sn as the third argument of x402-fetch", x402.Units(amount)))
	} else {
		var paid payment.Payment
		// A caller that hangs up must not leave a claim half made.
		if paid, err = s.claim(context.WithoutCancel(ctx), request, named, amount); err == nil {
			return s.await(ctx, request, paid)
		}
	}
	if !payment.NeedsSignature(err) {
		return Deposit{}, err
	}
	return s.challenge(ctx, request, amount, refusal.From(err))
}

// resolve finds the order that a request names by its id or its idempotency key, if any, and the amount to pay.
func (s *Service) resolve(ctx context.Context, request Request) (named *order, amount money.Money, err error) {
	if named, err = s.named(s.config.DB.ORM(ctx), request); err != nil {
		return nil, amount, err
	}
	if named != nil && named.PaymentID != nil {
		if err := s.recheck(ctx, *named.PaymentID); err != nil {
			return nil, amount, err
		}
	}
	if request.ID != "" {
		return named, named.Amount, nil
	}
	if amount = AmountMin; request.Amount != nil {
		amount = *request.Amount
	}
	return named, amount, checkAmount(amount, request.Least)
}

// recheck asks the chain about an order's payment that the gateway has not collected, since someone else may have
// submitted it. It refuses while that leaves it open whether the order is paid.
func (s *Service) recheck(ctx context.Context, paymentID string) error {
	earlier, err := s.config.Payments.Get(ctx, paymentID)
	if err != nil {
		return err
	}
	if earlier.FromCredit {
		return nil
	}
	if earlier.Open() {
		_, err = s.config.Payments.Recheck(ctx, earlier)
		return err
	}
	earlier, standing, err := s.config.Payments.AskChain(ctx, paymentID)
	if err != nil || earlier.Status != payment.Released {
		return err
	}
	return earlier.Refusal(standing)
}

func (s *Service) claim(ctx context.Context, request Request, named *order, amount money.Money) (payment.Payment, error) {
	proof, err := payment.Decode(request.Proof)
	if err != nil {
		return payment.Payment{}, err
	}
	claimed, err := s.config.Payments.Claim(ctx, payment.Order{
		Purpose: Purpose, Caller: request.Caller, Proof: proof, Terms: s.config.Payments.Terms(amount, "", ""), Replaces: true,
		Bind: func(ctx context.Context, tx *database.Tx, claim *payment.Payment) error {
			return s.bind(ctx, tx, request, proof.DepositID, claim)
		},
	})
	if err != nil {
		return claimed, err
	}
	if claimed.KeyID != request.Caller.KeyID || !claimed.Amount.Equal(amount) ||
		named != nil && claimed.Reference != named.ID && (request.ID != "" || named.PaymentID != nil) {
		return claimed, payment.UsedElsewhere()
	}
	if claimed.FromCredit {
		return claimed, s.config.Payments.Release(ctx, claimed.ID, "its deposit was paid from credit")
	}
	return s.config.Payments.Verify(ctx, claimed)
}

func (s *Service) await(ctx context.Context, request Request, paid payment.Payment) (Deposit, error) {
	s.config.Payments.Await(ctx, paid.ID, request.Wait)
	// Money that came after its order had moved on to another payment has an order of its own.
	row, err := database.First[order](s.config.DB.ORM(ctx).Where("payment_id = ?", paid.ID))
	if err != nil {
		return Deposit{}, err
	}
	if row == nil {
		return Deposit{}, payment.Duplicate("another authorization has replaced it")
	}
	if request.IdempotencyKey != "" && (row.IdempotencyKey == nil || *row.IdempotencyKey != request.IdempotencyKey) {
		return Deposit{}, payment.UsedElsewhere() // Success would be a promise about a key that names no deposit.
	}
	return s.view(ctx, row)
}

// challenge answers a request that brought no good payment. A deposit that already has one is never offered again.
func (s *Service) challenge(ctx context.Context, request Request, amount money.Money, why *refusal.Error) (Deposit, error) {
	row, err := s.offer(ctx, request, amount)
	if err != nil {
		return Deposit{}, err
	}
	shown, err := s.view(ctx, row)
	switch {
	case err != nil:
		return Deposit{}, err
	case shown.unpaid():
		return Deposit{}, s.config.Payments.Demand(ctx, why, s.terms(request, row))
	case request.Proof != "":
		return Deposit{}, alreadyPaid(row.ID)
	case shown.Status == Settling:
		return s.await(ctx, request, *shown.Payment)
	}
	return shown, nil
}

func (s *Service) terms(request Request, row *order) x402.Terms {
	terms := s.config.Payments.Terms(row.Amount, request.URL+"/"+row.ID, fmt.Sprintf("Deposit %s USD into wallet %s", row.Amount, row.WalletID))
	terms.ValidUntil, terms.DepositID = row.ExpiresAt.Unix(), row.ID
	return terms
}

func alreadyPaid(id string) error {
	return payment.Duplicate("deposit " + id + " already has one: read that deposit, and do not sign another")
}

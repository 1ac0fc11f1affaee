// Package credits sells a funded wallet and its key to an agent that has USDC and no account. It is a deposit into an
// account that is made for it.
//
// A payment is public once it is on chain, so it gives no right to the key. That belongs to a claim, which never
// reaches the chain or the facilitator: the request's Idempotency-Key, or else a ticket that the challenge carried.
package credits

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/deposit"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger/money"
)

const (
	claimCharsMin = 24
	ticketPrefix  = "crd_"
	// firstDeposit is the idempotency key of the deposit that opens an account.
	firstDeposit = "credits"
)

// The amounts are within what stock clients pay unasked.
var amountMin, amountDefault = money.MustParse("0.10"), money.MustParse("1")

// Service is safe for concurrent use.
type Service struct {
	Accounts *account.Service
	Deposits *deposit.Service
	Payments *payment.Service
	// Resource is the absolute URL that sells.
	Resource string
}

// TopUp is a deposit at the amounts of credits.
func (s Service) TopUp(ctx context.Context, request deposit.Request) (deposit.Deposit, error) {
	return s.Deposits.Pay(ctx, sized(request))
}

func sized(request deposit.Request) deposit.Request {
	request.Least, request.Amount = amountMin, cmp.Or(request.Amount, &amountDefault)
	return request
}

// Buy takes a request with no Caller. Until it has a payment, the error is a *payment.Demand. Admit may refuse a new account.
func (s Service) Buy(ctx context.Context, request deposit.Request, admit func() error) (key account.IssuedKey, paid deposit.Deposit, err error) {
	request = sized(request)
	claim, err := claimOf(request)
	if err = cmp.Or(request.CheckAmount(), err); err != nil {
		return key, paid, err
	}
	terms := s.Payments.Terms(*request.Amount, s.Resource,
		"A funded wallet and its key. Send a random Idempotency-Key, and the same request gives the key again if the reply is lost")
	if request.IdempotencyKey == "" {
		terms.DepositID = claim
	}
	key.Secret = account.SecretFor(claim)
	if key.Key, err = s.Accounts.AuthenticateBought(ctx, key.Secret); refusal.Is(err, refusal.KeyInvalid) {
		key.Key, err = s.open(ctx, payment.Order{Terms: terms}, request.Proof, key.Secret, admit)
	}
	if err == nil {
		request.Caller, request.IdempotencyKey = key.Caller(), firstDeposit
		paid, err = s.Deposits.Pay(ctx, request)
	}
	// A deposit's own challenge would lack the ticket.
	if _, demanded := errors.AsType[*payment.Demand](err); demanded || payment.NeedsSignature(err) {
		err = s.Payments.Demand(ctx, refusal.From(err), terms)
	}
	return key, paid, err
}

// claimOf makes a new ticket for a request that has neither claim nor payment.
func claimOf(request deposit.Request) (string, error) {
	proof, err := payment.Decode(request.Proof)
	claim := request.IdempotencyKey
	switch {
	case claim != "":
	case err != nil:
		return ticketPrefix + rand.Text(), nil //nolint:nilerr // Such a request is answered with a challenge.
	case strings.HasPrefix(proof.DepositID, ticketPrefix):
		claim = proof.DepositID
	}
	if len(claim) < claimCharsMin {
		return "", refusal.New(refusal.IdempotencyKeyRequired, "nothing was paid: send an Idempotency-Key of at least %d random characters, such as a UUID. "+
			"It gets the key again if the reply is lost, so keep it as secret as the key", claimCharsMin)
	}
	return claim, nil
}

// open makes an account only for a payment that could be taken, so that asking costs the gateway no row.
func (s Service) open(ctx context.Context, order payment.Order, header, secret string, admit func() error) (key account.Key, err error) {
	if header == "" {
		return key, payment.Required("")
	}
	if order.Proof, err = payment.Decode(header); err == nil {
		err = s.Payments.Preview(ctx, order)
	}
	if err == nil {
		err = admit()
	}
	if err == nil {
		return s.Accounts.OpenForBuyer(ctx, order.Proof.Authorization.From.Hex(), secret)
	}
	// A twin of this request may have made the account and used the payment meanwhile.
	if key, twinErr := s.Accounts.AuthenticateBought(ctx, secret); twinErr == nil {
		return key, nil
	}
	return key, err
}

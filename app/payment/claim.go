package payment

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"gorm.io/gorm"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger"
	"github.com/agentpay/agentpay/x402"
)

// reorgBlocksMax is how far below its claim a payment's receipt is looked for.
const reorgBlocksMax = 64

const replaced = "another authorization replaced it"

// Order asks to claim a proof for one purpose.
type Order struct {
	Purpose  string
	OnCredit bool
	Caller   account.Caller
	Terms    x402.Terms
	Proof    x402.Payment
	// LeftMin and LeftMax bound the time that the authorization has left. Zero sets no bound.
	LeftMin, LeftMax time.Duration
	// Replaces lets it take its slot from a payment that was never sent to be settled.
	Replaces bool
	// Bind runs under the account's lock, in the claim's transaction. It sets the payment's Reference and Slot,
	// or refuses.
	Bind func(ctx context.Context, tx *database.Tx, payment *Payment) error
}

// InSlot returns the open payment that fills a slot, or nil.
func (s *Service) InSlot(ctx context.Context, slot string) (*Payment, error) {
	return database.First[Payment](s.db.ORM(ctx).Where("slot = ? AND ended_at IS NULL", slot))
}

// claimed returns the payment that a proof has already made, or nil. A proof that differs from it, or belongs to
// another account or purpose, is a duplicate.
func (s *Service) claimed(orm *gorm.DB, purpose string, caller account.Caller, proof x402.Payment) (*Payment, error) {
	earlier, err := s.byNonce(orm, proof.Authorization.From, proof.Authorization.Nonce)
	if earlier != nil && (earlier.Purpose != purpose || earlier.AccountID != caller.AccountID || !earlier.Holds(proof)) {
		return nil, UsedElsewhere()
	}
	return earlier, err
}

func (s *Service) byNonce(orm *gorm.DB, payer common.Address, nonce common.Hash) (*Payment, error) {
	network := s.rail.Network
	return database.First[Payment](orm.Where("chain_id = ? AND asset = ? AND payer = ? AND nonce = ?", network.ChainID, network.Token.Address, payer, nonce))
}

// UsedElsewhere refuses an authorization that is bound to some other request.
func UsedElsewhere() error {
	return Duplicate("its authorization is already bound to another payment or request: repeat that request unchanged, or sign anew for this one")
}

// StillOpen refuses a request whose place another payment holds.
func StillOpen() error {
	return Duplicate("an earlier payment for this request is still open: send the first request again, and do not sign another")
}

// Claim checks a proof and binds it to one request. If the proof was claimed before, it returns that payment
// with no check of time or funds, and the caller must make sure that it is this request's.
func (s *Service) Claim(ctx context.Context, order Order) (Payment, error) {
	if earlier, err := s.claimed(s.db.ORM(ctx), order.Purpose, order.Caller, order.Proof); earlier != nil || err != nil {
		return orZero(earlier), err
	}
	// A fault found here may be only that a twin of this request has claimed and settled the proof meanwhile.
	inspection, fault := s.inspect(ctx, order)
	id := ids.New("pay")
	var claimed *Payment
	err := database.Retry(ctx, func() error {
		return s.db.Transact(ctx, func(ctx context.Context, tx *database.Tx) (err error) {
			if fault == nil {
				ledger.Lock(tx, order.Caller.AccountID)
				// One payer's claims take turns, in whichever accounts they are made.
				tx.Queue(`SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, order.Proof.Authorization.From.Hex())
			}
			if claimed, err = s.claimed(tx.ORM(ctx), order.Purpose, order.Caller, order.Proof); claimed != nil || err != nil {
				return err
			}
			if fault != nil {
				return fault
			}
			claimed, err = s.insert(ctx, tx, id, order, inspection)
			return err
		})
	})
	return orZero(claimed), err
}

// Preview makes Claim's checks of a new proof and stores nothing, for a purpose that has no account until it has a payer.
func (s *Service) Preview(ctx context.Context, order Order) error {
	signed, network := order.Proof.Authorization, order.Terms.Network
	if earlier, err := s.byNonce(s.db.ORM(ctx), signed.From, signed.Nonce); earlier != nil || err != nil {
		return cmp.Or(err, UsedElsewhere())
	}
	inspection, err := s.inspect(ctx, order)
	if err != nil {
		return err
	}
	now, err := s.db.Now(ctx)
	if err != nil {
		return err
	}
	return checkBalance(s.db.ORM(ctx), &Payment{Payer: signed.From, ChainID: network.ChainID, Asset: network.Token.Address, Amount: order.Terms.Amount, CreatedAt: now}, inspection)
}

func orZero(payment *Payment) Payment {
	if payment == nil {
		return Payment{}
	}
	return *payment
}

// inspect makes every check that needs no lock, the cheap ones first.
func (s *Service) inspect(ctx context.Context, order Order) (inspection x402.Inspection, err error) {
	if order.Proof.Version == x402.V2 && !s.rail.V2 {
		return inspection, invalid("this gateway takes only x402 version 1, in %s", x402.PaymentHeaderV1)
	}
	if err := order.Proof.Meets(order.Terms); err != nil {
		return inspection, invalid("%v", err)
	}
	now, err := s.db.Now(ctx)
	if err != nil {
		return inspection, err
	}
	if err := order.checkTimes(now.Truncate(time.Second)); err != nil {
		return inspection, err
	}
	if err = s.rail.Check(ctx); err == nil {
		inspection, err = s.rail.Chain.Inspect(ctx, order.Proof)
	}
	switch {
	case err != nil:
		return inspection, unavailable("chain", err)
	case inspection.BadSignature != nil:
		return inspection, invalid("the signature is not valid (%v)", inspection.BadSignature)
	case inspection.Spent:
		// Spent authorizations are public, so anyone could present somebody's past payment to us.
		return inspection, invalid("the authorization's nonce was already used or cancelled on chain")
	case s.Screen != nil:
		return inspection, s.Screen(ctx, order.Proof.Authorization.From)
	}
	return inspection, nil
}

func (o Order) checkTimes(now time.Time) error {
	signed := o.Proof.Authorization
	left := signed.End().Sub(now)
	switch {
	case left <= 0:
		return refusal.New(refusal.PaymentExpired, "the authorization has expired: check the payer's clock, and sign this challenge")
	case left < o.LeftMin:
		return refusal.New(refusal.PaymentExpired, "the authorization has %.0f seconds left and needs %.0f: check the payer's clock, and sign this challenge",
			left.Seconds(), o.LeftMin.Seconds())
	case o.LeftMax > 0 && left > o.LeftMax:
		return invalid("validBefore is more than %.0f seconds away", o.LeftMax.Seconds())
	case signed.Start().After(now):
		return invalid("validAfter is in the future")
	}
	return nil
}

func (s *Service) insert(ctx context.Context, tx *database.Tx, id string, order Order, inspection x402.Inspection) (*Payment, error) {
	now, err := tx.Now(ctx)
	if err != nil {
		return nil, err
	}
	network, signed := order.Terms.Network, order.Proof.Authorization
	payment := &Payment{
		ID: id, Purpose: order.Purpose, OnCredit: order.OnCredit,
		AccountID: order.Caller.AccountID, WalletID: order.Caller.WalletID, KeyID: order.Caller.KeyID,
		ChainID: network.ChainID, Asset: network.Token.Address, Payer: signed.From, Nonce: &signed.Nonce,
		Amount: order.Terms.Amount, Terms: order.Terms, ValidBefore: signed.End(), CreatedAt: now,
		FirstBlock: max(inspection.Block, reorgBlocksMax) - reorgBlocksMax, NextBlock: inspection.Block,
		Status: Claimed, SendAfter: now, DueAt: new(now.Add(lookPauseFirst)),
	}
	if err := order.Bind(ctx, tx, payment); err != nil {
		return nil, err
	}
	_, payment.Proof = order.Proof.Header(payment.Terms)
	orm := tx.ORM(ctx)
	if err := checkNetwork(orm, network); err != nil {
		return nil, unavailable("settings", err)
	}
	if err := vacateSlot(orm, payment, order.Replaces); err != nil {
		return nil, err
	}
	if order.OnCredit {
		if err := s.checkCredit(orm, payment.KeyID, &payment.Payer); err != nil {
			return nil, err
		}
	}
	if err := checkBalance(orm, payment, inspection); err != nil {
		return nil, err
	}
	if err := orm.Create(payment).Error; err != nil {
		return nil, fmt.Errorf("store the claim: %w", err)
	}
	return payment, nil
}

func vacateSlot(orm *gorm.DB, payment *Payment, replaces bool) error {
	if replaces {
		err := orm.Model(&Payment{}).Where("slot = ? AND ended_at IS NULL AND sends = 0", payment.Slot).
			Updates(Payment{Status: Released, Detail: replaced, EndedAt: &payment.CreatedAt}).Error
		if err != nil {
			return fmt.Errorf("replace a claim: %w", err)
		}
	}
	holder, err := database.First[Payment](orm.Where("slot = ? AND ended_at IS NULL", payment.Slot))
	if holder != nil {
		return StillOpen()
	}
	return err
}

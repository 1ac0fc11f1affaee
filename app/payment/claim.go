package payment

import (
	"cmp"
	"context"
	"errors"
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

// MadeBy returns the payment that a proof has made, or nil.
func (s *Service) MadeBy(ctx context.Context, proof x402.Payment) (*Payment, error) {
	if s.rail == nil {
		return nil, nil
	}
	earlier, err := s.byNonce(s.db.ORM(ctx), proof.Authorization.From, proof.Authorization.Nonce)
	if earlier == nil || !earlier.Holds(proof) {
		return nil, err
	}
	return earlier, nil
}

// ProvesPayer reports whether a proof can only have come from its payer just now: it is well signed for the gateway,
// and neither the chain nor any earlier request has seen it.
func (s *Service) ProvesPayer(ctx context.Context, proof x402.Payment) (bool, error) {
	signed := proof.Authorization
	earlier, err := s.byNonce(s.db.ORM(ctx), signed.From, signed.Nonce)
	if earlier != nil || err != nil {
		return false, err
	}
	_, err = s.inspect(ctx, Order{Terms: s.Terms(x402.Dollars(signed.Value), "", ""), Proof: proof})
	if NeedsSignature(err) || errors.Is(err, errSpent) {
		return false, nil
	}
	return err == nil, err
}

// LatestUnder returns the latest payment that a payer made with no key under an idempotency key's hash, or nil.
func (s *Service) LatestUnder(ctx context.Context, payer common.Address, idempotencyHash string) (*Payment, error) {
	return database.First[Payment](s.db.ORM(ctx).Order("created_at DESC").
		Where("payer = ? AND idempotency_hash = ? AND idempotency_hash <> ''", payer, idempotencyHash))
}

// claimed returns the payment that an order's proof has already made, or nil. A proof that differs from it,
// or belongs to another account or purpose, is a duplicate. A watched one belongs to nobody yet.
func (s *Service) claimed(orm *gorm.DB, order Order) (*Payment, error) {
	earlier, err := s.byNonce(orm, order.Proof.Authorization.From, order.Proof.Authorization.Nonce)
	if earlier == nil {
		return nil, err
	}
	ours := earlier.Purpose == order.Purpose && earlier.AccountID == order.Caller.AccountID && earlier.Holds(order.Proof)
	if !ours && earlier.Purpose != watchedPurpose {
		return nil, UsedElsewhere()
	}
	return earlier, nil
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
	claimed, inspection, err := s.examine(ctx, order)
	if claimed == nil && err == nil {
		claimed, err = s.claimNew(ctx, order, inspection)
	}
	if refusal.Is(err, refusal.ProviderUnavailable) {
		s.watchTurnedAway(ctx, order)
	}
	if err != nil {
		return Payment{}, err
	}
	return *claimed, nil
}

// Preview makes Claim's checks of a new proof and claims nothing, for a purpose that has no account until it has a payer.
func (s *Service) Preview(ctx context.Context, order Order) (err error) {
	defer func() {
		if refusal.Is(err, refusal.ProviderUnavailable) {
			s.watchTurnedAway(ctx, order)
		}
	}()
	earlier, inspection, err := s.examine(ctx, order)
	if earlier != nil || err != nil {
		return cmp.Or(err, UsedElsewhere())
	}
	if _, err := s.checkOpen(ctx); err != nil {
		return err
	}
	now, err := s.db.Now(ctx)
	if err != nil {
		return err
	}
	// A payer with credit may need no USDC, which Claim decides.
	if hasCredit, err := s.hasCredit(ctx, order.Proof.Authorization.From); hasCredit || err != nil {
		return err
	}
	return checkBalance(s.db.ORM(ctx), order.payment("", inspection, now), inspection)
}

// examine returns the payment that an order's proof has already made, or else what the chain says of a good new one.
func (s *Service) examine(ctx context.Context, order Order) (earlier *Payment, inspection x402.Inspection, err error) {
	earlier, err = s.claimed(s.db.ORM(ctx), order)
	if earlier.isWatched() && earlier.Status == Paid {
		return nil, inspection, s.refuseSpent(ctx, *earlier)
	}
	if err != nil || earlier != nil && !earlier.isWatched() {
		return earlier, inspection, err
	}
	inspection, fault := s.inspect(ctx, order)
	switch {
	case fault == nil:
		return nil, inspection, nil
	case errors.Is(fault, errSpent):
		earlier, err = s.watch(ctx, order)
		if err == nil && earlier.isWatched() {
			return nil, inspection, s.refuseSpent(ctx, *earlier)
		}
		return earlier, inspection, err
	}
	// The fault may be only that a twin of this request has claimed the proof meanwhile.
	earlier, err = s.claimed(s.db.ORM(ctx), order)
	if earlier == nil || earlier.isWatched() {
		return nil, inspection, cmp.Or(err, fault)
	}
	return earlier, inspection, nil
}

// lockPayer makes one payer's claims take turns, in whichever accounts they are made.
func lockPayer(tx *database.Tx, payer common.Address) {
	tx.Queue(`SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, payer.Hex())
}

func (s *Service) claimNew(ctx context.Context, order Order, inspection x402.Inspection) (claimed *Payment, err error) {
	payer, id := order.Proof.Authorization.From, ids.New("pay")
	settlingFails, err := s.checkOpen(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.bookWatched(ctx, payer); err != nil {
		return nil, err
	}
	hasCredit, err := s.hasCredit(ctx, payer)
	if err != nil {
		return nil, err
	}
	accounts := []string{order.Caller.AccountID}
	if hasCredit {
		accounts = append(accounts, account.PayerCredit(payer).AccountID)
	}
	err = database.Retry(ctx, func() error {
		return s.db.Transact(ctx, func(ctx context.Context, tx *database.Tx) (err error) {
			book := ledger.Lock(tx, accounts...)
			lockPayer(tx, payer)
			claimed, err = s.claimed(tx.ORM(ctx), order)
			if claimed.isWatched() {
				claimed, err = nil, stopWatching(tx.ORM(ctx), *claimed)
			}
			if claimed != nil || err != nil {
				return err
			}
			claimed = order.payment(id, inspection, book.Now())
			if hasCredit {
				credit, err := takeCredit(ctx, tx, book, claimed)
				if err != nil {
					return err
				}
				claimed.FromCredit = !credit.Less(claimed.Amount)
			}
			if order.OnCredit && settlingFails {
				claimed.OnCredit, claimed.Upfront = false, true
			}
			return s.insert(ctx, tx, claimed, order, inspection)
		})
	})
	return claimed, err
}

// payment is the order's new claim, before it is bound.
func (o Order) payment(id string, inspection x402.Inspection, now time.Time) *Payment {
	network, signed := o.Terms.Network, o.Proof.Authorization
	return &Payment{
		ID: id, Purpose: o.Purpose, OnCredit: o.OnCredit,
		AccountID: o.Caller.AccountID, WalletID: o.Caller.WalletID, KeyID: o.Caller.KeyID,
		ChainID: network.ChainID, Asset: network.Token.Address, Payer: signed.From, Nonce: &signed.Nonce,
		Amount: o.Terms.Amount, Terms: o.Terms, ValidBefore: signed.End(), CreatedAt: now,
		FirstBlock: max(inspection.Block, reorgBlocksMax) - reorgBlocksMax, NextBlock: inspection.Block,
		Status: Claimed, SendAfter: now, DueAt: new(now.Add(lookPauseFirst)),
	}
}

func (s *Service) insert(ctx context.Context, tx *database.Tx, payment *Payment, order Order, inspection x402.Inspection) error {
	if err := order.Bind(ctx, tx, payment); err != nil {
		return err
	}
	_, payment.Proof = order.Proof.Header(payment.Terms)
	orm := tx.ORM(ctx)
	if err := checkNetwork(orm, order.Terms.Network); err != nil {
		return unavailable(PartChain, retryAfter).Because(err)
	}
	if err := vacateSlot(orm, payment, order.Replaces); err != nil {
		return err
	}
	if order.OnCredit {
		if err := s.checkCredit(orm, payment.KeyID, &payment.Payer); err != nil {
			return err
		}
	}
	if !payment.FromCredit {
		if err := checkBalance(orm, payment, inspection); err != nil {
			return err
		}
	}
	if err := orm.Create(payment).Error; err != nil {
		return fmt.Errorf("store the claim: %w", err)
	}
	return nil
}

func vacateSlot(orm *gorm.DB, payment *Payment, replaces bool) error {
	if replaces {
		err := orm.Model(&Payment{}).Where("slot = ? AND ended_at IS NULL AND sends = 0", payment.Slot).
			Updates(Payment{Status: Released, Detail: replaced, Replaced: true, EndedAt: &payment.CreatedAt}).Error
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

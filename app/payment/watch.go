package payment

import (
	"context"
	"fmt"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"gorm.io/gorm"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/x402"
)

// A proof that cannot be claimed is still watched if its nonce is spent already, or if an outage turned it away.
// Nothing shows that whoever presented it is its payer, so any money that it moves is credited to the payer's address.

const (
	watchedPurpose = "watched"
	// watchedAgeMax is how far back the chain is searched for one. An older one is left to `agentpay payment credit`.
	watchedAgeMax = 15 * time.Minute
	// watchedMax bounds those that an outage leaves to watch, since anyone can make them.
	watchedMax = 2000
	// watchedAskedMax bounds those of its payer that one claim asks the chain about.
	watchedAskedMax = 5
)

// isWatched is false of nil.
func (p *Payment) isWatched() bool { return p != nil && p.Purpose == watchedPurpose }

// watch stores an order's proof as watched, and returns it. If the proof has a payment already, it returns that.
func (s *Service) watch(ctx context.Context, order Order) (stored *Payment, err error) {
	holder, err := account.OpenKeyless(ctx, s.db)
	if err != nil {
		return nil, err
	}
	id := ids.New("pay")
	err = database.Retry(ctx, func() error {
		return s.db.Transact(ctx, func(ctx context.Context, tx *database.Tx) error {
			lockPayer(tx, order.Proof.Authorization.From)
			if stored, err = s.claimed(tx.ORM(ctx), order); stored != nil || err != nil {
				return err
			}
			now, err := tx.Now(ctx)
			if err != nil {
				return err
			}
			watched := Order{Purpose: watchedPurpose, Caller: holder, Terms: order.Terms, Proof: order.Proof}
			stored = watched.payment(id, x402.Inspection{}, now)
			_, stored.Proof = order.Proof.Header(order.Terms)
			stored.end(Released, "no request claimed it", now)
			return tx.ORM(ctx).Create(stored).Error
		})
	})
	return stored, err
}

// watchTurnedAway watches a proof that an outage kept from being claimed, while there is room.
func (s *Service) watchTurnedAway(ctx context.Context, order Order) {
	var watched int64
	err := s.db.ORM(ctx).Model(&Payment{}).Where("due_at IS NOT NULL AND purpose = ?", watchedPurpose).Count(&watched).Error
	if err == nil && watched < watchedMax {
		_, err = s.watch(ctx, order)
	}
	if err != nil {
		s.log.Warn("a payment that was turned away is not watched", "error", err)
	}
}

// firstBlockOfWatched works out where to begin searching, since the chain may have been down when the proof came.
func (s *Service) firstBlockOfWatched(ctx context.Context, watched Payment) (uint64, error) {
	now, err := s.db.Now(ctx)
	if err != nil {
		return 0, err
	}
	last, err := s.rail.Chain.LastConfirmed(ctx)
	blocksAgo := uint64((now.Sub(watched.CreatedAt)+watchedAgeMax)/s.rail.Network.BlockTime) + reorgBlocksMax
	return last - min(last, blocksAgo), err
}

// refuseSpent answers a request whose proof is watched and whose nonce is spent.
func (s *Service) refuseSpent(ctx context.Context, watched Payment) error {
	if err := s.CheckUnpaid(ctx, watched.ID); err != nil {
		return err
	}
	return invalid("the authorization's nonce was already used or cancelled on chain").With("reason", NonceSpent)
}

// bookWatched credits what a payer's watched proofs have paid, so that its new signature can spend that.
// It refuses while one of them is on chain and not yet confirmed.
func (s *Service) bookWatched(ctx context.Context, payer common.Address) error {
	var watched []string
	err := s.db.ORM(ctx).Model(&Payment{}).Where("payer = ? AND due_at IS NOT NULL AND purpose = ?", payer, watchedPurpose).
		Order("created_at DESC").Limit(watchedAskedMax).Pluck("id", &watched).Error
	if err != nil {
		return fmt.Errorf("list the watched payments of %s: %w", payer, err)
	}
	for _, id := range watched {
		// One that cannot be read now is left to the reconciler, which credits it later.
		earlier, standing, _ := s.AskChain(ctx, id)
		if standing == Arriving {
			return stillArriving(earlier)
		}
	}
	return nil
}

// stopWatching makes way for a claim on the same nonce, unless the money has come meanwhile.
func stopWatching(orm *gorm.DB, watched Payment) error {
	deleted := orm.Where("status = ?", Released).Delete(&watched)
	if deleted.Error == nil && deleted.RowsAffected == 0 {
		return watched.Refusal(Arriving)
	}
	return deleted.Error
}

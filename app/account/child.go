package account

import (
	"context"
	"slices"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger"
	"github.com/agentpay/agentpay/ledger/money"
)

const (
	// depthMax is how many generations there may be below an account's own key.
	depthMax = 3
	// childrenMax bounds a key's children that are alive or less than a minute old, so that it bounds their rate too.
	childrenMax = 1000
)

// Child is what a key asks of a child.
type Child struct {
	Name   string
	Budget money.Money
	Life   time.Duration
	// Capabilities are the parent's if nil.
	Capabilities []string
	// Delegate lets it mint children in turn, where the depth allows.
	Delegate bool
	Once     Once
}

// Mint makes a child of the caller's key, on its wallet. A budget or a life beyond the parent's is cut to the parent's.
func (s *Service) Mint(ctx context.Context, caller Caller, asked Child) (issued IssuedKey, err error) {
	issued = newKey(caller.AccountID, caller.WalletID)
	if issued.Name, err = CleanLabel("name", asked.Name); err != nil {
		return issued, err
	}
	if !asked.Budget.IsPositive() {
		return issued, refusal.Invalid("budget", "must be above zero")
	}
	if issued.Capabilities, err = s.cleanCapabilities(caller.AccountID, asked.Capabilities, nil); err != nil {
		return issued, err
	}
	if asked.Once.IdempotencyKey != "" {
		asked.Once.deriveSecret(&issued, asked)
	}
	err = s.change(ctx, caller.AccountID, func(ctx context.Context, tx *database.Tx, book *ledger.Book) error {
		parent, err := KeyInForce(tx.ORM(ctx), caller.KeyID)
		if err != nil {
			return err
		}
		if err := parent.mayMint(caller, issued.Capabilities); err != nil {
			return err
		}
		earlier, err := asked.Once.earlierChild(tx.ORM(ctx), parent.ID, issued.SecretHash)
		if err != nil {
			return err
		}
		if earlier != nil {
			issued.Key = *earlier
			return nil
		}
		if err := checkRoom(tx.ORM(ctx), parent.ID, book.Now()); err != nil {
			return err
		}
		child := &issued.Key
		child.ParentID, child.Ancestors = parent.ID, slices.Concat(parent.Ancestors, []string{parent.ID})
		child.LifetimeLimit, child.Delegate = lower(&asked.Budget, parent.LifetimeLimit), asked.Delegate && len(child.Ancestors) < depthMax
		child.ExpiresAt, child.CreatedAt = new(book.Now().Add(asked.Life)), book.Now()
		child.ExpiresAt = child.Within([]Key{parent}, book.Now()).ExpiresAt
		if err := tx.ORM(ctx).Clauses(clause.OnConflict{DoNothing: true}).Create(child).Error; err != nil {
			return err
		}
		tx.Queue(`UPDATE agent_keys SET child_number = 1 + (
				SELECT coalesce(max(child_number), 0) FROM agent_keys WHERE parent_id = $2 AND child_number IS NOT NULL)
			WHERE id = $1 AND child_number IS NULL`, child.ID, parent.ID)
		return asked.Once.record(tx.ORM(ctx), *child)
	})
	return issued, err
}

func (k Key) mayMint(caller Caller, capabilities []string) error {
	switch err, beyond := k.Accepts(caller), slices.IndexFunc(capabilities, func(id string) bool { return !k.Allows(id) }); {
	case err != nil:
		return err
	case len(k.Ancestors) >= depthMax:
		return refusal.New(refusal.PolicyDenied, "this key is %d below its account's, which is as deep as keys go: ask its parent for another", depthMax).With("reason", "depth")
	case !k.Delegate:
		return refusal.New(refusal.PolicyDenied, "this key may not make child keys: ask its owner to let it delegate").With("reason", "delegate")
	case beyond >= 0:
		return refusal.New(refusal.PolicyDenied, "a child cannot have %s, which this key may not call: leave it out", capabilities[beyond]).With("reason", "endpoint")
	}
	return nil
}

func checkRoom(orm *gorm.DB, parentID string, now time.Time) error {
	var children int64
	recently := now.Add(-time.Minute)
	err := orm.Model(&Key{}).Where("parent_id = ? AND parent_id <> '' AND expires_at > ? AND (status <> 'revoked' AND expires_at > ? OR created_at > ?)",
		parentID, recently, now, recently).Count(&children).Error
	if err == nil && children >= childrenMax {
		return refusal.New(refusal.RateLimited, "this key has %d children that are alive or less than a minute old: revoke some, or wait", children).With("reason", "children")
	}
	return err
}

// Children returns a page of the keys that a key has minted, newest first, and how many there are in all.
func (s *Service) Children(ctx context.Context, parent Key, offset, limit int) (children []Key, total int64, err error) {
	now, err := s.db.Now(ctx)
	if err != nil {
		return nil, 0, err
	}
	// Children are numbered without gaps, so neither the count nor a late page reads the ones before it.
	err = s.db.ORM(ctx).Raw(`SELECT child_number FROM agent_keys WHERE parent_id = ? AND child_number IS NOT NULL
		ORDER BY child_number DESC LIMIT 1`, parent.ID).Scan(&total).Error
	if err != nil {
		return nil, 0, err
	}
	newest := total - int64(offset)
	err = s.db.ORM(ctx).
		Where("parent_id = ? AND child_number > ? AND child_number <= ?", parent.ID, newest-int64(limit), newest).
		Order("child_number DESC").Find(&children).Error
	for i := range children {
		children[i] = children[i].Within([]Key{parent}, now)
	}
	return children, total, err
}

// Descendant returns a key that is below another.
func (s *Service) Descendant(ctx context.Context, ancestor Key, id string) (Key, error) {
	key, err := KeyInForce(s.db.ORM(ctx), id)
	if refusal.Is(err, refusal.NotFound) || err == nil && !slices.Contains(key.Ancestors, ancestor.ID) {
		return Key{}, refusal.New(refusal.NotFound, "this key has no such child: list its children, whose ids begin with key_")
	}
	return key, err
}

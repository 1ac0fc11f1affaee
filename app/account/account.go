package account

import (
	"context"
	"fmt"

	"gorm.io/gorm"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger"
	"github.com/agentpay/agentpay/ledger/money"
)

// Account owns money. Its name is the e-mail address of the user who founded it.
type Account struct {
	ID          string      `json:"id"`
	Name        string      `json:"name"`
	MainBalance money.Money `json:"main_balance"`
	// Frozen is the operator's act, and freezes every wallet.
	Frozen bool `json:"frozen"`
}

// Owner describes the user who founds an account.
type Owner struct {
	Email string
	// Password may be empty, which leaves the user unable to sign in.
	Password string
	Operator bool
}

// Create makes an account and its owner.
func (s *Service) Create(ctx context.Context, owner Owner) (Account, error) {
	founder, err := NewUser(owner)
	if err != nil {
		return Account{}, err
	}
	var created Account
	err = database.Retry(ctx, func() error {
		return s.db.Transact(ctx, func(ctx context.Context, tx *database.Tx) (err error) {
			var earlier []User
			switch err := tx.ORM(ctx).Where("email = ? AND NOT guest", founder.Email).Find(&earlier).Error; {
			case err != nil || len(earlier) > 0 && earlier[0].ID == founder.ID:
				return err
			case len(earlier) > 0:
				return taken(founder.Email)
			}
			if err = tx.ORM(ctx).Create(&founder).Error; err == nil {
				created, err = Found(tx.ORM(ctx), founder)
			}
			return err
		})
	})
	if database.Violates(err, "users_email_key") {
		err = taken(founder.Email)
	}
	return created, err
}

func taken(email string) error {
	return refusal.Invalid("email", "%s already has an account, or belongs to one: use it, or give another address", email)
}

// Found makes the account of a stored user, in the caller's transaction.
func Found(orm *gorm.DB, founder User) (Account, error) {
	created := Account{ID: ids.New("acc"), Name: founder.Email}
	var earlier int64
	err := orm.Model(&Account{}).Where("name = ? OR starts_with(name, ?)", founder.Email, founder.Email+" (").
		Count(&earlier).Error
	if earlier > 0 {
		// The founder has left an account that keeps their address as its name.
		created.Name = fmt.Sprintf("%s (%d)", founder.Email, earlier+1)
	}
	if err == nil {
		err = orm.Create(&created).Error
	}
	if database.Violates(err, "accounts_name_key") {
		return created, taken(founder.Email)
	}
	if err == nil {
		err = orm.Create(&Membership{created.ID, founder.ID, RoleOwner}).Error
	}
	if err != nil {
		return created, fmt.Errorf("create the account: %w", err)
	}
	return created, nil
}

// Find returns the account that this address founded.
func (s *Service) Find(ctx context.Context, email string) (Account, error) {
	return take[Account](s.db.ORM(ctx), "name", normalEmail(email),
		refusal.New(refusal.NotFound, "there is no account for %.80q: check the address, or create the account", email))
}

// Get returns an account by id.
func (s *Service) Get(ctx context.Context, id string) (Account, error) {
	return accountByID(s.db.ORM(ctx), id)
}

func accountByID(orm *gorm.DB, id string) (Account, error) {
	return take[Account](orm, "id", id, refusal.New(refusal.NotFound, "there is no such account"))
}

// Any reports whether there is an account yet.
func (s *Service) Any(ctx context.Context) (bool, error) {
	var found []Account
	err := s.db.ORM(ctx).Where("id <> ?", keylessAccountID).Limit(1).Find(&found).Error
	return len(found) > 0, err
}

// SetFrozen freezes all of an account's wallets, present and future, or returns each to its own state.
func (s *Service) SetFrozen(ctx context.Context, id string, frozen bool) error {
	return s.change(ctx, id, func(_ context.Context, tx *database.Tx, _ *ledger.Book) error {
		tx.Queue(`UPDATE accounts SET frozen = $2 WHERE id = $1`, id, frozen)
		tx.Queue(`UPDATE wallets SET frozen = frozen_itself OR $2 WHERE account_id = $1`, id, frozen)
		return nil
	})
}

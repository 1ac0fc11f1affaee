package identity

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
)

const signUpsFromOnePlace = 5

// Offer is a link as its holder sees it.
type Offer struct {
	Link
	AccountName string
	// ForExistingUser marks an invitation that its holder must be signed in to accept.
	ForExistingUser bool
}

// Acceptance is what a link's holder brings. Email is read only for a Setup.
type Acceptance struct {
	Email, Password string
	SignedIn        *account.User
}

func deadLink() error {
	return refusal.New(refusal.NotFound, "this link has been used, withdrawn or replaced, or has expired: ask for a new one")
}

// Offer reads a link, and leaves it unused.
func (s *Service) Offer(ctx context.Context, secret string) (offer Offer, err error) {
	orm := s.db.ORM(ctx)
	link, err := database.First[Link](orm.Where("secret_hash = ? AND expires_at > agentpay_now()", ids.HashOf(secret)))
	if link == nil {
		return offer, cmp.Or(err, deadLink())
	}
	if err := checkSetup(orm, *link); err != nil {
		return offer, err
	}
	user, userErr := userByEmail(orm, link.Email)
	joined, err := database.First[account.Account](orm.Where("id = ?", link.AccountID))
	if offer.Link, offer.ForExistingUser = *link, user != nil && link.Purpose == Invitation; joined != nil {
		offer.AccountName = joined.Name
	}
	return offer, errors.Join(userErr, err)
}

func checkSetup(orm *gorm.DB, link Link) error {
	if link.Purpose != Setup {
		return nil
	}
	done, err := hasOperator(orm)
	if done {
		return deadLink()
	}
	return err
}

// Redeem uses a link up and signs its holder in. A refusal leaves it unused.
func (s *Service) Redeem(ctx context.Context, secret string, accepted Acceptance) (session Session, err error) {
	offer, err := s.Offer(ctx, secret)
	if err != nil {
		return session, err
	}
	if offer.Purpose != Setup {
		accepted.Email = offer.Email
	}
	holder, err := account.NewUser(account.Owner{Email: accepted.Email})
	if err == nil && !offer.ForExistingUser && offer.Purpose != SignInLink {
		holder.PasswordHash, err = s.hash(ctx, accepted.Password)
	}
	if err != nil {
		return session, err
	}
	err = s.transact(ctx, func(orm *gorm.DB) (err error) {
		// Every Setup link goes with the first that is used, so two of them cannot make two operators.
		var used []string
		err = orm.Raw(`DELETE FROM links WHERE id = ? OR purpose = ? AND purpose = 'setup' RETURNING id`, offer.ID, offer.Purpose).Scan(&used).Error
		if err != nil || !slices.Contains(used, offer.ID) {
			return cmp.Or(err, deadLink())
		}
		if holder, err = admit(orm, offer, holder, accepted.SignedIn); err == nil {
			session, err = open(orm, holder.ID, Browser, "")
		}
		return err
	})
	return session, err
}

// admit does what a link promises to its holder, who is new unless the address is taken.
func admit(orm *gorm.DB, offer Offer, holder account.User, signedIn *account.User) (account.User, error) {
	known, err := userByEmail(orm, holder.Email)
	switch {
	case err != nil:
	case known == nil:
		err = orm.Create(&holder).Error
	case offer.Purpose == Invitation && (signedIn == nil || signedIn.ID != known.ID):
		// Whoever made the link could open it too, so it must never stand in for this user's password.
		err = refusal.New(refusal.InvalidInput, "this invitation is for %s, who already signs in here: sign in as them, then open it again", known.Email)
	case holder.PasswordHash != "":
		err = setPassword(orm, known.ID, holder.PasswordHash)
		fallthrough
	default:
		holder = *known
	}
	if err == nil && offer.Operator {
		err = orm.Model(&holder).Update("operator", true).Error
	}
	switch {
	case err != nil || offer.Purpose == Reset || offer.Purpose == SignInLink:
		return holder, err
	case offer.AccountID != "":
		return holder, orm.Clauses(clause.OnConflict{DoNothing: true}).Create(&account.Membership{AccountID: offer.AccountID, UserID: holder.ID, Role: offer.Role}).Error
	}
	founded, err := database.First[account.Account](orm.Where("name = ?", holder.Email))
	if founded == nil && err == nil {
		_, err = account.Found(orm, holder)
	}
	return holder, err
}

// SignUpIsOpen reports whether anyone may make an account.
func (s *Service) SignUpIsOpen(ctx context.Context) (open bool, err error) {
	err = s.db.ORM(ctx).Raw(`SELECT open_signup FROM installation`).Scan(&open).Error
	return open, err
}

// SetSignUp opens or closes sign-up.
func (s *Service) SetSignUp(ctx context.Context, open bool) error {
	return s.db.ORM(ctx).Exec(`UPDATE installation SET open_signup = ?`, open).Error
}

// SignUp makes a user and an empty account, while sign-up is open.
func (s *Service) SignUp(ctx context.Context, email, password, client string) (session Session, err error) {
	if open, err := s.SignUpIsOpen(ctx); !open {
		return session, cmp.Or[error](err, refusal.New(refusal.NotFound, "this gateway takes new accounts by invitation: ask its operator"))
	}
	var founder account.User
	if founder, err = account.NewUser(account.Owner{Email: email}); err == nil {
		err = s.try(ctx, bucket{"sign-up " + placeOf(client), signUpsFromOnePlace})
	}
	if err == nil {
		founder.PasswordHash, err = s.hash(ctx, password)
	}
	if err != nil {
		return session, err
	}
	err = s.transact(ctx, func(orm *gorm.DB) (err error) {
		if err = orm.Create(&founder).Error; err == nil {
			_, err = account.Found(orm, founder)
		}
		if err == nil {
			session, err = open(orm, founder.ID, Browser, "")
		}
		return err
	})
	if database.Violates(err, "users_email_key") {
		err = refusal.Invalid("email", "already signs in here: sign in, or use another address")
	}
	return session, err
}

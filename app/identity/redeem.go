package identity

import (
	"cmp"
	"context"

	"gorm.io/gorm"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
)

// Offer is a link as its bearer sees it.
type Offer struct {
	Link
	AccountName string
	// These are for an invitation. Accepts means that the user who is signed in can take it, and MakesUser that
	// otherwise it makes a new one. With neither, its bearer must sign in first.
	Accepts, MakesUser bool
	// AddressInUse means that someone signs in at the address already, and may be the bearer.
	AddressInUse bool
}

// Acceptance is what a link's bearer brings. Email is read only for a Setup.
type Acceptance struct {
	Email, Password string
	SignedIn        *Actor
}

func deadLink() error {
	return refusal.New(refusal.NotFound, "this link has been used, withdrawn or replaced, or has expired: ask for a new one")
}

// Offer reads a link for someone who may be signed in, and leaves it unused.
func (s *Service) Offer(ctx context.Context, secret string, signedIn *Actor) (Offer, error) {
	return readOffer(s.db.ORM(ctx), secret, signedIn)
}

func readOffer(orm *gorm.DB, secret string, signedIn *Actor) (Offer, error) {
	link, err := database.First[Link](orm.Where("secret_hash = ? AND expires_at > agentpay_now()", ids.HashOf(secret)))
	if link == nil {
		return Offer{}, cmp.Or(err, deadLink())
	}
	switch link.Purpose {
	case Invitation:
		return invitationOffer(orm, *link, signedIn)
	case Setup:
		if done, err := hasOperator(orm); done || err != nil {
			return Offer{}, cmp.Or(err, deadLink())
		}
	}
	return Offer{Link: *link}, nil
}

// Redeem uses a link up and signs its bearer in. A refusal leaves it unused.
func (s *Service) Redeem(ctx context.Context, secret string, accepted Acceptance) (entry Entry, err error) {
	offer, err := s.Offer(ctx, secret, accepted.SignedIn)
	if err != nil {
		return entry, err
	}
	bearer, err := s.bearerOf(ctx, offer, accepted)
	if err != nil {
		return entry, err
	}
	err = s.change(ctx, func(orm *gorm.DB) error {
		// The hash took time, in which the link may have been withdrawn or its address taken.
		offer, err := readOffer(orm, secret, accepted.SignedIn)
		if err != nil {
			return err
		}
		// Every Setup link goes with the first that is used, so two of them cannot make two operators.
		used := orm.Exec(`DELETE FROM links WHERE id = ? OR purpose = ? AND purpose = 'setup'`, offer.ID, offer.Purpose)
		if used.RowsAffected == 0 {
			return cmp.Or(used.Error, deadLink())
		}
		switch offer.Purpose {
		case Invitation:
			entry.AccountID, err = acceptInvitation(orm, offer, bearer, accepted.SignedIn)
		case Setup:
			entry.AccountID, err = makeFirstOperator(orm, &bearer)
		case Reset:
			err = cmp.Or(setPassword(orm, bearer.ID, bearer.PasswordHash), liftLockOut(orm, bearer.Email))
		}
		if err != nil {
			return err
		}
		entry.Session, err = open(orm, bearer.ID, Browser, "")
		return err
	})
	return entry, err
}

// Entry is the session that a link opened, and the account that it led into, if any.
type Entry struct {
	Session   Session
	AccountID string
}

// bearerOf is the user whom a link would sign in, with any new password hashed. It stores nothing.
func (s *Service) bearerOf(ctx context.Context, offer Offer, accepted Acceptance) (bearer account.User, err error) {
	switch {
	case offer.Accepts:
		return accepted.SignedIn.User, nil
	case offer.Purpose == SignInLink:
		return account.User{ID: offer.UserID, Email: offer.Email}, nil
	case offer.Purpose == Reset:
		bearer = account.User{ID: offer.UserID, Email: offer.Email}
	case offer.Purpose == Setup:
		bearer, err = holderOrNewUser(s.db.ORM(ctx), accepted.Email)
	case offer.MakesUser:
		bearer, err = account.NewUser(account.Owner{Email: offer.Email})
	default:
		err = mustSignIn(offer.Email)
	}
	if err != nil {
		return bearer, err
	}
	bearer.PasswordHash, err = s.hashNewPassword(ctx, bearer, accepted.Password, offer.AccountID+offer.UserID)
	return bearer, err
}

func holderOrNewUser(orm *gorm.DB, email string) (account.User, error) {
	users, err := usersAt(orm, email)
	if err != nil {
		return account.User{}, err
	}
	if holder := holderAmong(users); holder != nil {
		return *holder, nil
	}
	return account.NewUser(account.Owner{Email: email})
}

// makeFirstOperator gives the password to the holder of the address if it has one, and bearer becomes that user.
func makeFirstOperator(orm *gorm.DB, bearer *account.User) (accountID string, err error) {
	users, err := usersAt(orm, bearer.Email)
	if err != nil {
		return "", err
	}
	if holder := holderAmong(users); holder != nil {
		bearer.ID = holder.ID
		err = setPassword(orm, holder.ID, bearer.PasswordHash)
	} else {
		err = orm.Create(bearer).Error
	}
	if err != nil {
		return "", err
	}
	return admitCustomer(orm, *bearer, Link{Operator: true})
}

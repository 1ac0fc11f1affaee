package identity

import (
	"errors"

	"gorm.io/gorm"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/refusal"
)

// invitationOffer works out who may take an invitation. Its sender could open it too, so it never stands in for the
// password of a user who exists.
func invitationOffer(orm *gorm.DB, link Link, signedIn *Actor) (Offer, error) {
	const inAccount = `email = ? AND id IN (SELECT user_id FROM memberships WHERE account_id = ?)`
	users, usersErr := usersAt(orm, link.Email)
	member, memberErr := database.First[account.User](orm.Where(inAccount, link.Email, link.AccountID))
	joined, err := database.First[account.Account](orm.Where("id = ?", link.AccountID))
	if err := errors.Join(usersErr, memberErr, err); err != nil {
		return Offer{}, err
	}
	offer := Offer{Link: link, AddressInUse: len(users) > 0}
	if joined != nil {
		offer.AccountName = joined.Name
	}
	holder := holderAmong(users)
	atAddress := signedIn != nil && signedIn.Email == link.Email
	switch {
	case member != nil:
		// An account has one person at each address, so the invitation sets that person's role.
		offer.Accepts = atAddress && signedIn.ID == member.ID
	case holder != nil && link.AccountID == "":
		offer.Accepts = atAddress && signedIn.ID == holder.ID
	default:
		offer.Accepts = atAddress
		offer.MakesUser = holder == nil && (link.AccountID == "" || len(users) < guestsPerAddressMax)
	}
	return offer, nil
}

func mustSignIn(email string) error {
	return refusal.New(refusal.InvalidInput,
		"this invitation is for %s, who already signs in here: sign in as them, then open it again", email)
}

// acceptInvitation does what an invitation says, and returns the account that it leads into.
func acceptInvitation(orm *gorm.DB, offer Offer, bearer account.User, signedIn *Actor) (accountID string, err error) {
	isSignedIn := signedIn != nil && signedIn.ID == bearer.ID
	switch {
	case isSignedIn && offer.Accepts:
		_, err = signedIn.requireSession(orm)
	case !isSignedIn && offer.MakesUser:
		bearer.Guest = offer.AccountID != ""
		err = orm.Create(&bearer).Error
	default:
		err = mustSignIn(offer.Email)
	}
	if err != nil {
		return "", err
	}
	if offer.AccountID == "" {
		return admitCustomer(orm, bearer, offer.Link)
	}
	seat, err := membership(orm, offer.AccountID, bearer.ID)
	switch {
	case err != nil:
	case seat != nil:
		err = setRole(orm, *seat, offer.Role)
	default:
		err = orm.Create(&account.Membership{AccountID: offer.AccountID, UserID: bearer.ID, Role: offer.Role}).Error
	}
	return offer.AccountID, err
}

// admitCustomer acts on an operator's link. It makes a user the holder of their address, an operator if it says so,
// and the owner of an account of their own.
func admitCustomer(orm *gorm.DB, user account.User, link Link) (accountID string, err error) {
	err = orm.Exec(`UPDATE users SET guest = false, operator = operator OR ? WHERE id = ?`, link.Operator, user.ID).Error
	if err != nil {
		return "", err
	}
	own, err := database.First[account.Account](orm.Where(
		`split_part(name, ' ', 1) = ? AND id IN (SELECT account_id FROM memberships WHERE user_id = ? AND role = ?)`,
		user.Email, user.ID, account.RoleOwner))
	if err != nil {
		return "", err
	}
	if own != nil {
		return own.ID, nil
	}
	founded, err := account.Found(orm, user)
	return founded.ID, err
}

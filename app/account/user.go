package account

import (
	"net/mail"
	"slices"
	"strings"

	"golang.org/x/crypto/bcrypt"

	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
)

const (
	emailBytesMax    = 254
	passwordBytesMin = 10
	// passwordBytesMax is where bcrypt stops reading.
	passwordBytesMax = 72
	passwordCost     = 12
)

// User is someone who signs in.
type User struct {
	ID           string `json:"id"`
	Email        string `json:"email"`
	PasswordHash string `json:"-"`
	Operator     bool   `json:"operator"`
	TOTP         bool   `json:"totp" gorm:"column:totp"`
	// Guest marks a user who came by an account's invitation, and so has no claim on their address outside it.
	Guest bool `json:"-"`
}

// Role is what a user may do in an account.
type Role string

// A viewer reads, a member also manages wallets and keys, and an owner also people.
const (
	RoleViewer Role = "viewer"
	RoleMember Role = "member"
	RoleOwner  Role = "owner"
)

// Roles lists them from the least to the most.
var Roles = []Role{RoleViewer, RoleMember, RoleOwner}

// Covers reports whether a role may do all that another may. No role covers nothing.
func (r Role) Covers(other Role) bool {
	return r != "" && slices.Index(Roles, r) >= slices.Index(Roles, other)
}

// Membership is a row of memberships.
type Membership struct {
	AccountID, UserID string
	Role              Role
}

// NewUser checks an owner's details, and stores nothing.
func NewUser(owner Owner) (user User, err error) {
	user = User{ID: ids.New("usr"), Operator: owner.Operator}
	if user.Email, err = CleanEmail(owner.Email); err == nil && owner.Password != "" {
		user.PasswordHash, err = HashPassword(owner.Password)
	}
	return user, err
}

// CleanEmail returns an address in the form that is stored.
func CleanEmail(typed string) (string, error) {
	email := normalEmail(typed)
	if parsed, err := mail.ParseAddress(email); err != nil || parsed.Address != email || len(email) > emailBytesMax {
		return "", refusal.Invalid("email", "%.80q is not an address: write it as name@example.com", typed)
	}
	return email, nil
}

func normalEmail(email string) string { return strings.ToLower(strings.TrimSpace(email)) }

// CheckPassword refuses a new password that is too short or too long.
func CheckPassword(password string) error {
	if len(password) < passwordBytesMin || len(password) > passwordBytesMax {
		return refusal.Invalid("password", "must be %d to %d bytes long", passwordBytesMin, passwordBytesMax)
	}
	return nil
}

// HashPassword checks a new password and hashes it, which takes a quarter of a second.
func HashPassword(password string) (string, error) {
	if err := CheckPassword(password); err != nil {
		return "", err
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), passwordCost)
	return string(hash), err
}

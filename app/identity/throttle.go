package identity

import (
	"fmt"
	"net/netip"
	"strings"
	"time"

	"gorm.io/gorm"

	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
)

const (
	attemptWindow = 15 * time.Minute
	// One place gets few tries at one person, so that it cannot lock them out from everywhere else.
	triesFromOnePlace, triesInAll = 5, 50
)

// bucket counts attempts of one kind within a window.
type bucket struct {
	name     string
	triesMax int
	// subject is set for a bucket that a reset of one person empties.
	subject string
}

// personal is a bucket of guesses at the secrets of one address.
func personal(email, name string, triesMax int) bucket {
	subject := subjectOf(email)
	return bucket{name: subject + " " + name, triesMax: triesMax, subject: subject}
}

// subjectOf is a hash, because people type their password in the field for the address.
func subjectOf(email string) string { return ids.HashOf(strings.ToLower(strings.TrimSpace(email))) }

// try counts an attempt before it is judged, so that attempts made at once cannot outrun the limit. An attempt that
// one bucket refuses is never judged, and so is taken back from the others.
func try(orm *gorm.DB, buckets ...bucket) error {
	for i, each := range buckets {
		var used struct{ Count, Minutes int }
		err := orm.Raw(`
			INSERT INTO attempts AS old VALUES (?, 1, agentpay_now() + ?::interval, ?) ON CONFLICT (bucket) DO UPDATE SET
				count = CASE WHEN old.ends_at > agentpay_now() THEN old.count + 1 ELSE 1 END,
				ends_at = CASE WHEN old.ends_at > agentpay_now() THEN old.ends_at ELSE excluded.ends_at END
			RETURNING count, ceil(extract(epoch FROM ends_at - agentpay_now()) / 60)::integer AS minutes`,
			ids.HashOf(each.name), attemptWindow, each.subject).Scan(&used).Error
		if err != nil {
			return fmt.Errorf("count an attempt: %w", err)
		}
		if used.Count > each.triesMax {
			forgive(orm, buckets[:i]...)
			return refusal.New(refusal.RateLimited, "there have been too many attempts: try again in %d minute(s)", used.Minutes)
		}
	}
	return nil
}

// forgive takes back an attempt. If that fails, the attempt just counts.
func forgive(orm *gorm.DB, buckets ...bucket) {
	for _, each := range buckets {
		orm.Exec(`UPDATE attempts SET count = count - 1 WHERE bucket = ? AND count > 0`, ids.HashOf(each.name))
	}
}

// liftLockOut forgets every guess at an address, wherever it came from.
func liftLockOut(orm *gorm.DB, email string) error {
	return orm.Exec(`DELETE FROM attempts WHERE subject = ?`, subjectOf(email)).Error
}

// placeOf takes an IPv6 network of 64 bits for one place, since one subscriber has all of it.
func placeOf(client string) string {
	const subscriberBits = 64
	if address, err := netip.ParseAddr(client); err == nil && address.Unmap().Is6() {
		return netip.PrefixFrom(address, subscriberBits).Masked().String()
	}
	return client
}

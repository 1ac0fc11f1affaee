// Package keyless counts what callers with no key have had for nothing. The counts are in the database, so they are
// exact across processes, and a caller is a salted hash, so no address is.
package keyless

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"sync/atomic"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/keyring"
	"github.com/agentpay/agentpay/internal/refusal"
)

const (
	saltName = "keyless:salt"
	// One subscriber usually has a whole /64.
	callerBitsV6 = 64
	callerBytes  = 16
)

// Counter is safe for concurrent use.
type Counter struct {
	DB      *database.DB
	Keyring keyring.Keyring
	// FreePerDay is how many calls of the paid checks each caller has in a UTC day.
	FreePerDay int

	salt atomic.Pointer[[]byte]
}

// Caller names whoever is at an address.
func (c *Counter) Caller(ctx context.Context, address string) (string, error) {
	if c.salt.Load() == nil {
		salt, err := c.Keyring.Shared(ctx, saltName)
		if errors.Is(err, keyring.ErrWrongKey) {
			// A new salt only starts the counts again, which is better than refusing everyone.
			if err = c.Keyring.Delete(ctx, saltName); err == nil {
				salt, err = c.Keyring.Shared(ctx, saltName)
			}
		}
		if err != nil {
			return "", fmt.Errorf("open the salt of callers: %w", err)
		}
		c.salt.Store(&salt)
	}
	parsed, _ := netip.ParseAddr(address) // All that do not parse are one caller.
	if parsed = parsed.Unmap().WithZone(""); parsed.Is6() {
		parsed = netip.PrefixFrom(parsed, callerBitsV6).Masked().Addr()
	}
	hash := hmac.New(sha256.New, *c.salt.Load())
	hash.Write(parsed.AsSlice())
	return fmt.Sprintf("%x", hash.Sum(nil)[:callerBytes]), nil
}

// Count counts a call in this hour of the clock, or refuses it if whoever is at the address has made perHour.
func (c *Counter) Count(ctx context.Context, address, tool string, perHour int) error {
	caller, err := c.Caller(ctx, address)
	if err != nil {
		return err
	}
	var standing struct{ Calls, LeftSec int }
	err = c.DB.ORM(ctx).Raw(`
		INSERT INTO hourly_calls AS old VALUES (?, ?, date_trunc('hour', agentpay_now(), 'UTC'), 1)
		ON CONFLICT (caller, tool, hour) DO UPDATE SET calls = old.calls + 1
		RETURNING calls, ceil(extract(epoch FROM hour + interval '1 hour' - agentpay_now()))::integer AS left_sec`, caller, tool).Scan(&standing).Error
	if err != nil || standing.Calls <= perHour {
		return err
	}
	return refusal.New(refusal.RateLimited, "without a key, %s takes %d calls an hour: wait for the next hour, or send a key", tool, perHour).
		With("retry_after", max(standing.LeftSec, 1))
}

// Prune forgets the counts of past hours and days.
func (c *Counter) Prune(ctx context.Context) error {
	return c.DB.ORM(ctx).Exec(`
		WITH hours AS (DELETE FROM hourly_calls WHERE hour < agentpay_now() - interval '2 hours')
		DELETE FROM free_calls WHERE day < (agentpay_now() AT TIME ZONE 'UTC')::date - 1`).Error
}

package keyless

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/refusal"
)

const (
	// claimLife is longer than any check may run.
	claimLife = 15 * time.Minute

	today   = `(agentpay_now() AT TIME ZONE 'UTC')::date`
	counted = `caller = @caller AND day = ` + today + ` AND lapses_at > agentpay_now()`
)

// FreeCall is a use of the free tier. Requests with the same Once are one call, and must have the same Input.
type FreeCall struct {
	// Caller is what Counter.Caller gave.
	Caller, Once, Input string
}

// Grant is the answer to a claim on the free tier.
type Grant int

// The answers.
const (
	NoneLeft Grant = iota
	Granted
	// Repeated means that the call has been counted already.
	Repeated
)

// arguments names a call's row. The row holds only keyed hashes, so it shows neither the idempotency key nor the input.
func (c *Counter) arguments(call FreeCall) map[string]any {
	hash := func(text string) string {
		keyed := hmac.New(sha256.New, *c.salt.Load())
		keyed.Write([]byte(text))
		return fmt.Sprintf("%x", keyed.Sum(nil))
	}
	return map[string]any{
		"caller": call.Caller, "request": hash(call.Once), "input": hash(call.Once + "\n" + call.Input),
		"life": claimLife, "limit": c.FreePerDay,
	}
}

// Left is how many free calls the caller still has today.
func (c *Counter) Left(ctx context.Context, caller string) (int, error) {
	var used int
	err := c.DB.ORM(ctx).Raw(`SELECT count(*) FROM free_calls WHERE `+counted, map[string]any{"caller": caller}).Scan(&used).Error
	return max(c.FreePerDay-used, 0), err
}

// Claim sets one of today's free calls aside, unless the call has one already. Unless none is left, Settle must follow.
func (c *Counter) Claim(ctx context.Context, call FreeCall) (grant Grant, err error) {
	arguments := c.arguments(call)
	err = c.DB.Transact(ctx, func(ctx context.Context, tx *database.Tx) error {
		tx.Queue(`SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, call.Caller)
		var sameInput []bool
		err := tx.ORM(ctx).Raw(`UPDATE free_calls SET holders = holders + 1 WHERE `+counted+` AND request = @request
			RETURNING input_hash = @input`, arguments).Scan(&sameInput).Error
		switch {
		case err != nil:
			return err
		case len(sameInput) > 0 && !sameInput[0]:
			return refusal.New(refusal.IdempotencyConflict,
				"this Idempotency-Key made a free call with another tool or input: send that request unchanged, or use a new key")
		case len(sameInput) > 0:
			grant = Repeated
			return nil
		}
		added := tx.ORM(ctx).Exec(`
			INSERT INTO free_calls (caller, day, request, lapses_at, input_hash)
			SELECT @caller, `+today+`, @request, agentpay_now() + CAST(@life AS interval), @input
			WHERE (SELECT count(*) FROM free_calls WHERE `+counted+`) < @limit
			ON CONFLICT (caller, day, request) DO UPDATE
				SET lapses_at = excluded.lapses_at, input_hash = excluded.input_hash, holders = 1`, arguments)
		if added.RowsAffected == 1 {
			grant = Granted
		}
		return added.Error
	})
	if err != nil {
		return NoneLeft, err
	}
	return grant, nil
}

// Settle counts a claim for good if its call was used. Otherwise the last request that holds it gives it back.
func (c *Counter) Settle(ctx context.Context, call FreeCall, used bool) error {
	change := `lapses_at = 'infinity'`
	if !used {
		change = `holders = holders - 1,
			lapses_at = CASE WHEN holders > 1 OR lapses_at = 'infinity' THEN lapses_at ELSE '-infinity' END`
	}
	ctx = context.WithoutCancel(ctx)
	return database.Retry(ctx, func() error {
		return c.DB.ORM(ctx).Exec(`UPDATE free_calls SET `+change+`
			WHERE caller = @caller AND request = @request AND lapses_at > agentpay_now()`, c.arguments(call)).Error
	})
}

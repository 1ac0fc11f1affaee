package payment

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agentpay/agentpay/x402"
)

const (
	// unboundTimeMax is how long a claim waits for its request to be verified and admitted.
	unboundTimeMax = 10 * time.Minute
	// watchTimeMax bounds the watch on a payment that we gave up. Money later than that shows in the chain's audit.
	watchTimeMax   = 24 * time.Hour
	lookPauseFirst = time.Second
	lookPauseMax   = 5 * time.Minute
	// The pause between looks is this fraction of a payment's age. One that nobody waits for gets fewer.
	openPauseDivisor, endedPauseDivisor = 20, 2
)

// Advance takes a payment as far as it can go now. Any number of processes may do so at once.
func (s *Service) Advance(ctx context.Context, id string) (Payment, error) {
	payment, _, err := s.advance(ctx, id)
	return payment, err
}

// advance also returns what the chain showed, which is Unread if it was not asked.
func (s *Service) advance(ctx context.Context, id string) (Payment, x402.Fate, error) {
	payment, err := s.Get(ctx, id)
	if err != nil || payment.DueAt == nil {
		return payment, x402.Unread, err
	}
	purpose := s.purposes[payment.Purpose]
	if purpose == nil {
		return payment, x402.Unread, fmt.Errorf("payment %s has the unknown purpose %q", id, payment.Purpose)
	}
	if payment, err = s.Recheck(ctx, payment); err != nil {
		return payment, x402.Unread, err
	}
	if payment, err = s.follow(ctx, payment, purpose); err != nil {
		return payment, x402.Unread, err
	}
	payment, fate, err := s.pursue(ctx, payment)
	if err != nil {
		return payment, fate, err
	}
	if payment.Status == Review || !payment.Open() {
		if err = purpose.Conclude(ctx, payment); errors.Is(err, ErrNothingToPayFor) {
			err = s.fallback.Conclude(ctx, payment)
		}
		if err != nil {
			return payment, fate, fmt.Errorf("conclude the %s of %s: %w", payment.Purpose, id, err)
		}
	}
	scheduled, err := s.change(ctx, id, func(stored *Payment, now time.Time) {
		// If it has moved on meanwhile, its purpose may not have heard yet, so it stays due.
		if stored.Status == payment.Status && stored.DueAt != nil {
			stored.DueAt = stored.nextLook(fate, now)
		}
	})
	return scheduled, fate, err
}

// follow keeps a payment that is not being collected yet in step with its purpose.
func (s *Service) follow(ctx context.Context, payment Payment, purpose Purpose) (_ Payment, err error) {
	readiness := Absent
	switch payment.Status {
	case Claimed:
	case Verified:
		if readiness, err = purpose.Ready(ctx, payment); err != nil || readiness == Working {
			return payment, err
		}
	default:
		return payment, nil
	}
	return s.change(ctx, payment.ID, func(stored *Payment, now time.Time) {
		switch {
		case stored.Status != payment.Status:
		case readiness == Collect:
			stored.Status = Settling
		case readiness == Abandon:
			stored.release("its work failed", now)
		case !now.Before(stored.ValidBefore) || now.Sub(stored.CreatedAt) >= unboundTimeMax:
			stored.release("it was not verified in time", now)
		}
	})
}

// pursue settles a payment that is to be collected, and looks at the chain for any that may be on it.
func (s *Service) pursue(ctx context.Context, payment Payment) (_ Payment, fate x402.Fate, err error) {
	if payment.Status == Claimed || payment.Status == Verified || payment.Status == Paid {
		return payment, x402.Unread, nil
	}
	// Only a first try goes unlooked: after any other, the money may already have come.
	if payment.Status != Settling || payment.Tries > 0 {
		payment, fate, err = s.look(ctx, payment)
		if err != nil || payment.Status != Settling || fate == x402.Unconfirmed {
			return payment, fate, err
		}
	}
	payment, sent, err := s.send(ctx, payment)
	if err != nil || !sent && fate != "" {
		return payment, fate, err
	}
	return s.look(ctx, payment)
}

// nextLook returns nil once there is nothing left to learn.
func (p Payment) nextLook(fate x402.Fate, now time.Time) *time.Time {
	age := now.Sub(p.CreatedAt)
	pause := age / openPauseDivisor
	if !p.Open() {
		if p.Status == Paid || age > watchTimeMax || fate == x402.Expired || fate == x402.Cancelled || fate == x402.Diverted {
			return nil
		}
		pause = age / endedPauseDivisor
	}
	return new(now.Add(min(max(pause, lookPauseFirst), lookPauseMax)))
}

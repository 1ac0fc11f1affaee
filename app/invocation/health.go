package invocation

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/agentpay/agentpay/app/invocation/internal/store"
)

// A provider that fails this often in a row is rested. Each failure on its return doubles the rest.
const (
	failuresToRest      = 5
	restFirst, restLast = 30 * time.Second, 8 * time.Minute
)

// noteHealth counts an attempt for or against its provider. Failures during a rest do not lengthen it.
func (b *batch) noteHealth(call *store.Call, failed bool) {
	slots := b.Slots(call)
	switch {
	case !failed:
		slots.SetHealth(0, time.Time{})
	case b.Now().Before(slots.RestUntil):
	case slots.Failures+1 < failuresToRest:
		slots.SetHealth(slots.Failures+1, time.Time{})
	default:
		rest := min(restFirst<<(slots.Failures+1-failuresToRest), restLast)
		failures := slots.Failures
		if rest < restLast {
			failures++
		}
		slots.SetHealth(failures, b.Now().Add(rest))
	}
}

// rests is this process's copy of when each provider's rest ends. It is at most a sweep old.
type rests struct{ until sync.Map }

func (r *rests) note(providers []*store.Slots) {
	for _, slots := range providers {
		r.until.Store(slots.Provider, slots.RestUntil)
	}
}

// order puts resting providers last. They are still a last resort, or a few bad requests could close a
// capability to everyone.
func (r *rests) order(providers []string, now time.Time) []string {
	rank := func(provider string) int {
		if until, known := r.until.Load(provider); known && now.Before(until.(time.Time)) {
			return 1
		}
		return 0
	}
	return slices.SortedStableFunc(slices.Values(providers), func(a, b string) int { return rank(a) - rank(b) })
}

// Resting lists the providers that are being rested after failures.
func (s *Service) Resting(ctx context.Context) ([]string, error) {
	return store.Resting(ctx, s.config.DB)
}

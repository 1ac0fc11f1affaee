package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/agentpay/agentpay/internal/database"
)

// lineReadMax bounds how much of a provider's line one batch reads, and so how many calls it wakes.
const lineReadMax = 256

// Slots is one provider's running calls across all workers, and the front of the line that waits for it.
type Slots struct {
	Provider  string
	Running   int
	Failures  int
	RestUntil time.Time
	line      []Ref
	touched   bool
}

var updateSlots = database.BulkUpdate[Slots]("provider_slots", "provider", "running, failures, rest_until")

// Claim takes a slot for the call if it is the call's turn, and otherwise puts it in line.
// A newcomer leaves a free slot to each call that is already waiting.
func (s *Slots) Claim(call *Call, capacity int) bool {
	free := capacity - s.Running
	if !call.Waiting {
		free -= len(s.line)
	}
	if free > 0 {
		s.LeaveLine(call)
		s.Running++
		s.touched = true
	} else if !call.Waiting {
		call.Waiting, s.touched = true, true
		s.line = append(s.line, call.Ref())
	}
	return free > 0
}

// LeaveLine ends a call's wait, if it is waiting.
func (s *Slots) LeaveLine(call *Call) {
	if call.Waiting {
		call.Waiting, s.touched = false, true
		s.line = slices.DeleteFunc(s.line, func(waiting Ref) bool { return waiting.ID == call.ID })
	}
}

// Free gives back a running call's slot.
func (s *Slots) Free() {
	s.Running--
	s.touched = true
}

// SetHealth records the provider's failures in a row, and the end of any rest.
func (s *Slots) SetHealth(failures int, restUntil time.Time) {
	s.Failures, s.RestUntil, s.touched = failures, restUntil, true
}

func (s *Slots) dirty() bool { return s.touched }

// Slots returns the locked slots of an existing call's provider.
func (b *Batch) Slots(call *Call) *Slots { return b.slots[call.Provider] }

// ChangedSlots lists the providers that a step has touched.
func (b *Batch) ChangedSlots() []*Slots { return changed(b.slots) }

// Due lists the waiting calls for which there is now a slot. A call may be woken twice; it starts once.
func (b *Batch) Due(capacity func(provider string) int) []Ref {
	var due []Ref
	for _, slots := range changed(b.slots) {
		free := max(0, capacity(slots.Provider)-slots.Running)
		due = append(due, slots.line[:min(free, len(slots.line))]...)
	}
	return due
}

type waiter struct {
	Ref
	Provider string
}

func (b *Batch) lockSlots(tx *database.Tx, providers []string) {
	if len(providers) == 0 {
		return
	}
	database.QueueRead(tx, func(slots *Slots) { b.slots[slots.Provider] = slots }, `
		SELECT * FROM provider_slots WHERE provider = ANY($1::text[]) ORDER BY provider FOR NO KEY UPDATE`, providers)
	database.QueueRead(tx, func(call *waiter) { b.slots[call.Provider].line = append(b.slots[call.Provider].line, call.Ref) }, `
		SELECT line.* FROM unnest($1::text[]) wanted (name),
			LATERAL (SELECT id, account_id, provider FROM invocations WHERE waiting AND provider = name ORDER BY id LIMIT $2) line`,
		providers, lineReadMax)
}

// AddProvider makes sure that a provider has its row, which must exist before a call is routed to it.
func AddProvider(ctx context.Context, db *database.DB, provider string) error {
	if err := db.ORM(ctx).Exec(`INSERT INTO provider_slots (provider) VALUES (?) ON CONFLICT DO NOTHING`, provider).Error; err != nil {
		return fmt.Errorf("register provider %s: %w", provider, err)
	}
	return nil
}

// Resting lists the providers whose rest has not ended.
func Resting(ctx context.Context, db *database.DB) (providers []string, err error) {
	if err := db.ORM(ctx).Table("provider_slots").Where("rest_until > agentpay_now()").Pluck("provider", &providers).Error; err != nil {
		return nil, fmt.Errorf("read the providers' health: %w", err)
	}
	return providers, nil
}

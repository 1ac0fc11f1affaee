package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/agentpay/agentpay/internal/database"
)

// Slots is one provider's running calls across all workers, and the front of the line that waits for it.
//
// A batch reads them with no lock, and locks the provider's row only in the round trip that commits. So a process
// that freezes while it decides holds up no other account's calls.
type Slots struct {
	Provider  string
	Running   int
	Failures  int
	RestUntil time.Time

	line line
	// runningAtRead is Running before this batch, and capacity is the bound that its claims were made under.
	runningAtRead, capacity int
	touched, healthChanged  bool
}

// Claim takes a slot for the call if it is the call's turn, and otherwise puts it in line.
// A newcomer leaves a free slot to each call that is already waiting.
func (s *Slots) Claim(call *Call, capacity int) bool {
	free, ahead := capacity-s.Running, len(s.line.waiters)
	if call.Waiting {
		ahead = s.line.owedBefore(call.AccountID)
	}
	// If a free slot is another call's, touching the provider has that call woken.
	s.touched = s.touched || free > 0 || !call.Waiting
	if free <= ahead {
		if !call.Waiting {
			s.line.join(call)
		}
		return false
	}
	s.LeaveLine(call)
	s.Running++
	s.line.held[call.AccountID]++
	s.capacity = capacity
	return true
}

// LeaveLine ends a call's wait, if it is waiting.
func (s *Slots) LeaveLine(call *Call) {
	if call.Waiting {
		s.line.leave(call)
		s.touched = true
	}
}

// Free gives back a running call's slot.
func (s *Slots) Free() {
	s.Running--
	s.touched = true
}

// SetHealth records the provider's failures in a row, and the end of any rest.
func (s *Slots) SetHealth(failures int, restUntil time.Time) {
	if failures != s.Failures || !restUntil.IsZero() {
		s.Failures, s.RestUntil = failures, restUntil
		s.touched, s.healthChanged = true, true
	}
}

func (s *Slots) dirty() bool { return s.touched }

// Slots returns the slots of an existing call's provider.
func (b *Batch) Slots(call *Call) *Slots { return b.slots[call.Provider] }

// ChangedSlots lists the providers that a step has touched.
func (b *Batch) ChangedSlots() []*Slots { return changed(b.slots) }

// Due lists the waiting calls for which the committed batch left a slot. A call may be woken twice; it starts once.
func (b *Batch) Due(capacity func(provider string) int) []Ref {
	var due []Ref
	for _, slots := range changed(b.slots) {
		due = append(due, slots.line.next(capacity(slots.Provider)-slots.Running)...)
	}
	return due
}

// SlotsTaken reports whether a batch failed because another took the slots that it had claimed. Nothing was written.
func SlotsTaken(err error) bool { return database.Violates(err, "provider_capacity") }

func (b *Batch) readSlots(tx *database.Tx, providers []string, lock bool) {
	if len(providers) == 0 {
		return
	}
	query := `SELECT * FROM provider_slots WHERE provider = ANY($1::text[]) ORDER BY provider`
	if lock {
		query += ` FOR NO KEY UPDATE`
	}
	database.QueueRead(tx, func(slots *Slots) {
		slots.line, slots.runningAtRead = newLine(), slots.Running
		b.slots[slots.Provider] = slots
	}, query, providers)
	b.readWaiters(tx, providers)
}

// readWaiters reads the front of each line, and who holds the slots of the providers that have one.
func (b *Batch) readWaiters(tx *database.Tx, providers []string) {
	type row struct {
		waiter
		// Held is above zero in a row that counts an account's running calls.
		Held int
	}
	database.QueueRead(tx, func(found *row) {
		line := &b.slots[found.Provider].line
		if found.Held > 0 {
			line.held[found.AccountID] = found.Held
		} else {
			line.waiters = append(line.waiters, &found.waiter)
		}
	}, `
		WITH front AS MATERIALIZED (
			SELECT line.* FROM unnest($1::text[]) wanted (name), LATERAL (
				SELECT id, account_id, provider, turn FROM invocations WHERE waiting AND provider = name
				ORDER BY turn, id LIMIT $2) line)
		SELECT *, 0 AS held FROM front
		UNION ALL
		SELECT '', account_id, name, 0, held FROM (SELECT DISTINCT provider FROM front) full_provider (name), LATERAL (
			SELECT account_id, count(*) AS held FROM invocations
			WHERE finished_at IS NULL AND NOT waiting AND provider = name AND status = 'running' GROUP BY 1) holders
		ORDER BY turn, id`, providers, lineReadMax)
}

// readTurns asks nothing while every provider has an empty line.
func (b *Batch) readTurns(tx *database.Tx, needs []Needs) {
	var keyIDs, accountIDs, providers []string
	for _, need := range needs {
		call := b.calls[need.CallID]
		if !need.Starts || call == nil || call.Waiting || b.Slots(call) == nil || len(b.Slots(call).line.waiters) == 0 {
			continue
		}
		keyIDs, accountIDs = append(keyIDs, call.KeyID), append(accountIDs, call.AccountID)
		providers = append(providers, call.Provider)
	}
	if len(keyIDs) == 0 {
		return
	}
	database.QueueRead(tx, func(last *waiter) { b.slots[last.Provider].line.lastTurns[last.ID] = last.Turn }, `
		SELECT last.*
		FROM (SELECT DISTINCT * FROM unnest($1::text[], $2::text[], $3::text[])) wanted (of_key, of_account, name),
		LATERAL (
			(SELECT key_id AS id, provider, turn FROM invocations
				WHERE waiting AND key_id = of_key AND provider = name ORDER BY turn DESC LIMIT 1)
			UNION ALL
			(SELECT account_id, provider, turn FROM invocations
				WHERE waiting AND account_id = of_account AND provider = name ORDER BY turn DESC LIMIT 1)) last`,
		keyIDs, accountIDs, providers)
}

// writeSlots must be the batch's last write, since it takes the providers' locks. It reads each line again under the
// lock: of two batches, one that frees a slot and one that joins the line, the later sees both and wakes the call.
func (b *Batch) writeSlots(tx *database.Tx) {
	touched := changed(b.slots)
	if len(touched) == 0 {
		return
	}
	// Two batches would deadlock without a shared order.
	slices.SortFunc(touched, func(a, b *Slots) int { return strings.Compare(a.Provider, b.Provider) })
	var providers []string
	for _, slots := range touched {
		tx.Queue(`SELECT change_slots($1, $2, $3)`, slots.Provider, slots.Running-slots.runningAtRead, slots.capacity).
			QueryRow(func(row pgx.Row) error { return row.Scan(&slots.Running) })
		if slots.healthChanged {
			tx.Queue(`UPDATE provider_slots SET failures = $2, rest_until = $3 WHERE provider = $1`,
				slots.Provider, slots.Failures, slots.RestUntil)
		}
		slots.line = newLine()
		providers = append(providers, slots.Provider)
	}
	b.readWaiters(tx, providers)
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

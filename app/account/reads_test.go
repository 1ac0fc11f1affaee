package account

import (
	"testing"
	"time"
)

func TestAPaceAllowsABurstThenSlowsThenRefuses(t *testing.T) {
	now := time.Unix(1_000_000, 0)
	const cost = 10 * time.Millisecond
	for _, test := range []struct {
		name       string
		owed, wait time.Duration
		allowed    bool
	}{
		{"after a quiet hour", -time.Hour, 0, true},
		{"the last of the burst", burstTime - cost, 0, true},
		{"one at a time beyond the burst", burstTime, cost, true},
		{"the last of the backlog", burstTime + backlogMax, backlogMax + cost, true},
		{"beyond the backlog", burstTime + backlogMax + 1, 0, false},
	} {
		p := &pace{paidUntil: now.Add(test.owed)}
		wait, allowed := p.take(now, cost)
		booked := test.owed
		if test.allowed {
			booked = max(test.owed, 0) + cost
		}
		if wait != test.wait || allowed != test.allowed || p.paidUntil.Sub(now) != booked {
			t.Errorf("%s: waits %s, allowed %v, booked until %s", test.name, wait, allowed, p.paidUntil.Sub(now))
		}
	}
}

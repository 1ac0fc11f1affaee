package store

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// lineOf has calls join in order. A name's first letter is its account, and its first two are its key.
func lineOf(held map[string]int, names ...string) *line {
	l := newLine()
	l.held = held
	for _, name := range names {
		l.join(&Call{AccountID: name[:1], KeyID: name[:2], Progress: Progress{ID: name}})
	}
	return &l
}

func TestWhoGetsTheFreeSlots(t *testing.T) {
	for _, test := range []struct {
		name, joined string
		held         map[string]int
		free         int
		served       string
	}{
		{"one key, in order", "ax1 ax2 ax3", map[string]int{}, 2, "ax1 ax2"},
		{"a second key passes the backlog", "ax1 ax2 ax3 ay1", map[string]int{}, 4, "ax1 ax2 ay1 ax3"},
		{"the account that holds fewest", "ax1 ax2 bx1", map[string]int{"a": 7}, 1, "bx1"},
		{"until the shares are equal", "ax1 bx1 bx2 bx3", map[string]int{"a": 2}, 3, "bx1 bx2 ax1"},
		{"no slot stays empty", "ax1 ax2", map[string]int{"a": 7}, 3, "ax1 ax2"},
		{"more are running than the capacity", "ax1", map[string]int{}, -1, ""},
	} {
		var served []string
		for _, call := range lineOf(test.held, strings.Fields(test.joined)...).next(test.free) {
			served = append(served, call.ID)
		}
		if got := strings.Join(served, " "); got != test.served {
			t.Errorf("%s: got %q, want %q", test.name, got, test.served)
		}
	}
}

func TestAWaitingCallCannotTakeASlotThatAnotherAccountIsOwed(t *testing.T) {
	slots := &Slots{Running: 7, line: *lineOf(map[string]int{"a": 7}, "ax1", "bx1")}
	waiting := func(name string) *Call {
		return &Call{AccountID: name[:1], Progress: Progress{ID: name, Waiting: true}}
	}
	if slots.Claim(waiting("ax1"), 8) || !slots.touched {
		t.Error("the account that holds seven of eight took the last, or did not have the other woken")
	}
	if !slots.Claim(waiting("bx1"), 8) {
		t.Error("the account that holds none was refused")
	}
}

func TestAnAccountWithManyKeysHidesNoOtherBehindTheFrontOfTheLine(t *testing.T) {
	l := newLine()
	for i := range 4 * lineReadMax {
		l.join(&Call{AccountID: "a", KeyID: fmt.Sprint("key", i), Progress: Progress{ID: fmt.Sprint(i)}})
	}
	l.join(&Call{AccountID: "b", KeyID: "other", Progress: Progress{ID: "other"}})
	place := slices.IndexFunc(l.waiters, func(waiting *waiter) bool { return waiting.ID == "other" })
	if place > 2*accountCallsPerRound {
		t.Errorf("the other account's call is behind %d", place)
	}
}

package store

import (
	"maps"
	"slices"
	"sort"
)

const (
	// lineReadMax bounds how much of a provider's line one batch reads, and so how many calls it wakes.
	lineReadMax = 256
	// accountCallsPerRound lets a second key pass its own account's backlog, and gives many keys no more than that.
	accountCallsPerRound = 2
)

// waiter is a call in a provider's line. Turn is the round in which it is served.
type waiter struct {
	Ref
	Provider string
	Turn     int64
}

// line is the front of the calls that wait for a provider, and what is needed to share the provider fairly.
// A free slot goes to the account that holds the fewest, and among equals to the earliest turn.
type line struct {
	waiters []*waiter
	// held counts each account's running calls. It is read only while some call waits.
	held map[string]int
	// lastTurns has, for each key and account that may join in this batch, the turn of its last call in the line.
	lastTurns map[string]int64
}

func newLine() line { return line{held: map[string]int{}, lastTurns: map[string]int64{}} }

// join gives a call its turn. Keys are served in rounds, so one key's backlog delays another's call by one round.
func (l *line) join(call *Call) {
	turn := l.lastTurns[call.KeyID] + 1
	if len(l.waiters) > 0 {
		turn = max(turn, l.waiters[0].Turn+1)
	}
	for l.inRound(call.AccountID, turn) >= accountCallsPerRound {
		turn++
	}
	if len(l.waiters) >= lineReadMax && turn >= l.waiters[lineReadMax-1].Turn {
		// This round was not read to its end, so the call goes behind all of its account's.
		turn = max(turn, l.lastTurns[call.AccountID]+1)
	}
	call.Waiting, call.Turn = true, turn
	l.lastTurns[call.KeyID] = turn
	l.lastTurns[call.AccountID] = max(l.lastTurns[call.AccountID], turn)
	l.waiters = slices.Insert(l.waiters, l.startOf(turn+1), &waiter{Ref: call.Ref(), Turn: turn})
}

// startOf returns the place at which a round begins.
func (l *line) startOf(turn int64) int {
	return sort.Search(len(l.waiters), func(i int) bool { return l.waiters[i].Turn >= turn })
}

func (l *line) inRound(accountID string, turn int64) (calls int) {
	for _, waiting := range l.waiters[l.startOf(turn):l.startOf(turn+1)] {
		if waiting.AccountID == accountID {
			calls++
		}
	}
	return calls
}

func (l *line) leave(call *Call) {
	call.Waiting = false
	l.waiters = slices.DeleteFunc(l.waiters, func(waiting *waiter) bool { return waiting.ID == call.ID })
}

// owedBefore counts the slots that other accounts must get before this one gets another.
func (l *line) owedBefore(accountID string) (slots int) {
	given := map[string]int{}
	for _, waiting := range l.waiters {
		if l.held[waiting.AccountID]+given[waiting.AccountID] < l.held[accountID] {
			given[waiting.AccountID]++
			slots++
		}
	}
	return slots
}

// next lists the calls that some free slots go to.
func (l *line) next(free int) (chosen []Ref) {
	held, waiters := maps.Clone(l.held), slices.Clone(l.waiters)
	for len(chosen) < free && len(waiters) > 0 {
		best := 0
		for i, waiting := range waiters {
			if held[waiting.AccountID] < held[waiters[best].AccountID] {
				best = i
			}
		}
		chosen = append(chosen, waiters[best].Ref)
		held[waiters[best].AccountID]++
		waiters = slices.Delete(waiters, best, best+1)
	}
	return chosen
}

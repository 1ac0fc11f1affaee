package quota

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
)

func TestWhatFits(t *testing.T) {
	for _, test := range []struct {
		name   string
		held   map[string]int64
		amount int64
		fits   bool
	}{
		{"up to the share", map[string]int64{"me": 40}, 10, true},
		{"above the share", map[string]int64{"me": 40}, 11, false},
		{"above the share, as the owner's only one", map[string]int64{"other": 10}, 60, true},
		{"above the total, alone", nil, 200, true},
		{"above the total, beside another", map[string]int64{"other": 1}, 100, false},
		{"in the last quarter, holding some", map[string]int64{"me": 10, "other": 60}, 6, false},
		{"in the last quarter, holding nothing", map[string]int64{"other": 70}, 30, true},
	} {
		pool := New(100, 50)
		for owner, amount := range test.held {
			pool.held[owner], pool.used = amount, pool.used+amount
		}
		if got := pool.TryTake("me", test.amount); got != test.fits {
			t.Errorf("%s: got %v", test.name, got)
		}
	}
}

func TestOwnersThatWaitAreServedInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := New(1, 1)
		pool.TryTake("first", 1)
		served := make(chan string, 4)
		for _, owner := range []string{"greedy", "greedy", "greedy", "modest"} {
			go func() {
				pool.Take(t.Context(), owner, 1)
				served <- owner
				pool.Give(owner, 1)
			}()
			synctest.Wait()
		}
		pool.Give("first", 1)
		order := []string{<-served, <-served, <-served, <-served}
		if !slices.Equal(order, []string{"greedy", "modest", "greedy", "greedy"}) {
			t.Errorf("they were served as %v", order)
		}
	})
}

func TestAWaitThatEndsTakesNothingAndLetsTheNextIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := New(100, 10)
		pool.TryTake("me", 5)
		ctx, cancel := context.WithCancel(t.Context())
		large, small := make(chan bool), make(chan bool)
		go func() { large <- pool.Take(ctx, "me", 10) }()
		synctest.Wait()
		go func() { small <- pool.Take(t.Context(), "me", 1) }()
		synctest.Wait()
		cancel()
		if <-large || !<-small || pool.used != 6 {
			t.Errorf("%d is taken, want the first 5 and the small request", pool.used)
		}
	})
}

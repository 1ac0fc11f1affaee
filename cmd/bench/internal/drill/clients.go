package drill

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/agentpay/agentpay/cmd/bench/internal/drill/check"
)

const (
	// errandsMax makes the clients wait when too much is unfinished.
	errandsMax = 2000
	// Of a thousand actions so many are of these kinds, and the rest are calls at /agent/v1.
	depositsPerMille, transfersPerMille, mintsPerMille, chatsPerMille = 3, 12, 12, 250

	// A child's budget pays for about ten calls.
	budgetMin, budgetSpread = 1000, 2000
	childDepthMax           = 3
	childLifeSec            = 24 * 60 * 60
)

// action is one step of the load. Its choices follow from the seed and its number, whichever client takes it.
type action struct {
	*drill
	number uint64
	dice   *rand.Rand
	tenant *tenant
}

func (a action) chance(percent int) bool { return a.dice.IntN(100) < percent }

func (d *drill) nextAction() action {
	a := action{drill: d, number: d.actions.Add(1)}
	a.dice = rand.New(rand.NewPCG(d.Seed, a.number))
	a.tenant = d.tenants[a.dice.IntN(len(d.tenants))]
	return a
}

func (d *drill) startDeposit(ctx context.Context, a action) {
	d.aside(ctx, func(ctx context.Context) error { return a.deposit(ctx, d.deposits.Add(1)) })
}

// startClients returns a function that lets each client finish its action, and waits for that.
func (d *drill) startClients(ctx context.Context) (stop func()) {
	var clients sync.WaitGroup
	var stopping atomic.Bool
	for range d.Clients {
		clients.Go(func() {
			for !stopping.Load() && ctx.Err() == nil {
				a := d.nextAction()
				switch roll := a.dice.IntN(1000); {
				case roll < depositsPerMille:
					d.startDeposit(ctx, a)
				case roll < depositsPerMille+transfersPerMille:
					d.aside(ctx, func(ctx context.Context) error { return a.transfer(ctx, d.transfers.Add(1)) })
				case roll < depositsPerMille+transfersPerMille+mintsPerMille:
					d.aside(ctx, a.mint)
				case roll < depositsPerMille+transfersPerMille+mintsPerMille+chatsPerMille:
					a.chat(ctx)
				default:
					a.call(ctx)
				}
			}
		})
	}
	return func() {
		stopping.Store(true)
		clients.Wait()
	}
}

// aside runs what may be slow without holding up a client, or the load would vanish just when a fault has struck.
func (d *drill) aside(ctx context.Context, errand func(context.Context) error) {
	d.errands.Go(func() error {
		ctx, cancel := context.WithTimeout(ctx, answerTimeMax)
		defer cancel()
		return errand(ctx)
	})
}

// mint makes the tenant's next child key. A retry may make one more, which nobody then uses.
func (a action) mint(ctx context.Context) error {
	parent := [...]*key{a.tenant.free, a.tenant.free, a.tenant.dailyKey(), a.tenant.child.Load()}[a.dice.IntN(4)]
	if parent.depth == childDepthMax {
		parent = a.tenant.free
	}
	budget := budgetMin + a.dice.Int64N(budgetSpread)
	got, _ := a.caller.ask(ctx, request{
		method: http.MethodPost, path: "/agent/v1/keys", secret: parent.secret,
		body: fmt.Sprintf(`{"name":"drill","budget":%q,"expires_in":%d}`, dollars(budget), childLifeSec),
	})
	if got.Secret == "" {
		return fmt.Errorf("%s could not make a child key: HTTP %d %s", parent.id, got.httpStatus, got.body)
	}
	a.record.with(func(seen *check.Evidence) {
		seen.Keys[got.ID] = check.Key{Parent: parent.id, Wallet: a.tenant.richWallet, Budget: budget}
	})
	a.record.note(childMinted)
	a.tenant.child.Store(&key{id: got.ID, secret: got.Secret, depth: parent.depth + 1})
	return nil
}

package capabilities

import (
	"context"
	"time"

	"github.com/agentpay/agentpay/ledger/money"
)

// Lister asks one upstream for rows. It leaves out those that report an error or identify nothing.
type Lister[Query, Row any] interface {
	List(ctx context.Context, job Job, query Query) (Listing[Row], error)
}

// Listing is what a Lister found. No rows and no error means that it worked and found nothing.
type Listing[Row any] struct {
	Rows []Row
	Cost *money.Money
}

// Extent is how much a query asks for: Each rows from each of its Sources. Field is the input's name for Each.
type Extent struct {
	Sources    int
	Each       *int
	Field      string
	TimeoutSec int
}

// PerResult is a capability that bills the rows which it delivers, and fits a hold by asking for fewer.
type PerResult[Query, Row any] struct {
	// Description needs its Formula, and no other word of the price.
	Description Description
	Price       money.Money
	DefaultRows int
	Providers   Providers[Lister[Query, Row]]
	// Parse applies the defaults, and the checks that the schema cannot make.
	Parse  func(input []byte) (Query, error)
	Extent func(*Query) Extent
	Output func(Query, []Row) any
}

type perResultTerms struct {
	PerResult money.Money `json:"per_result"`
	Each      int         `json:"each"`
}

func (t perResultTerms) bill(rows int) Bill { return BillOf("result", rows, t.PerResult) }

// Describe implements Capability.
func (p PerResult[Query, Row]) Describe() Description {
	description := p.Description
	description.UnitPrice, description.PriceUnit, description.Providers = p.Price.String(), "result", p.Providers.Names()
	description.DefaultHold = perResultTerms{PerResult: p.Price}.bill(p.DefaultRows).Price()
	return description
}

// Offer implements Capability.
func (p PerResult[Query, Row]) Offer(input []byte) (Offer, error) {
	query, err := p.Parse(input)
	if err != nil {
		return Offer{}, err
	}
	extent := p.Extent(&query)
	asked := perResultTerms{p.Price, *extent.Each}
	least, most := asked.bill(extent.Sources).Price(), asked.bill(extent.Sources*asked.Each).Price()
	return Offer{
		Most: most, Least: least, Providers: p.Providers.Names(), Repeatable: p.Providers.Repeatable(),
		Fit: func(hold money.Money) Plan {
			plan := Plan{Terms: asked, Timeout: time.Duration(extent.TimeoutSec) * time.Second}
			if hold.Less(most) {
				each, _ := hold.Decimal().QuoRem(least.Decimal(), 0)
				plan.Terms, plan.Tightened = perResultTerms{p.Price, int(each.IntPart())}, map[string]any{extent.Field: each.IntPart()}
			}
			return plan
		},
	}, nil
}

// Run implements Capability.
func (p PerResult[Query, Row]) Run(ctx context.Context, job Job) (Outcome, error) {
	var quoted perResultTerms
	lister, err := p.Providers.Open(job, &quoted)
	if err != nil {
		return Outcome{}, err
	}
	query, err := p.Parse(job.Input)
	if err != nil {
		return Outcome{}, err
	}
	extent := p.Extent(&query)
	*extent.Each = quoted.Each
	listing, err := lister.List(ctx, job, query)
	if err != nil {
		return Outcome{}, err
	}
	rows := listing.Rows[:min(len(listing.Rows), extent.Sources*quoted.Each)]
	result, err := Encode(p.Output(query, rows))
	return Outcome{Result: result, Bill: quoted.bill(len(rows)), UpstreamCost: listing.Cost}, err
}

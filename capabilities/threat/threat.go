// Package threat is the checks that an agent can make before it pays, opens, installs, patches or trusts.
// A check that did not finish never reads as one that found nothing.
package threat

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/ledger/money"
)

const (
	// Category is that of every check.
	Category = "threat"
	// timeoutsPerCall is above any sum of the sources' own limits, so that a slow source gives "unknown" and not a timeout.
	timeoutsPerCall = 12
	// A caller with no key may make this many calls of a free check in an hour, unless the check says otherwise.
	perHourDefault, unlimited = 60, -1

	// Checks queue by what they wait for, so that a slow source does not hold up the others.
	onLists, onLookups, onCVEs = "threat-lists", "threat-lookups", "threat-cves"
)

// Capacity is how many checks of each kind run at once.
var Capacity = map[string]int{onLists: 64, onLookups: 64, onCVEs: 16}

var paid = money.MustParse("0.01")

// answer is a pointer to a result that embeds Findings.
type answer interface{ findings() *Findings }

// question is an input that has been understood.
type question struct {
	fixture bool
	ask     func(context.Context, *inquiry) (answer, error)
}

// tool declares a check.
type tool struct {
	name, title, description, provider string
	price                              money.Money
	// freeIfAbsent marks a paid check that costs nothing when it finds no record.
	freeIfAbsent bool
	// paidFixtures marks a check that has no fixtures of its own, and only passes other checks' on.
	paidFixtures bool
	perHour      int
	arguments    []argument
	output       func() json.RawMessage
	read         func(input []byte) (question, error)
}

var tools = []tool{
	preflightTool, sanctionsTool, walletAgeTool, domainAgeTool, hostnameTool, packageTool, endpointTool, agentCardTool,
	cveDetailsTool, cveBatchTool, cveByProductTool, actorTool, iocContextTool, iocBatchTool, feedTool, submitTool, verifyTool,
	hostingTool,
}

// reading decodes a tool's input for the function that understands it.
func reading[Input any](understand func(Input) (question, error)) func([]byte) (question, error) {
	return func(text []byte) (question, error) {
		var input Input
		if err := capabilities.Decode(text, &input); err != nil {
			return question{}, err
		}
		return understand(input)
	}
}

func schemaOf[Result any]() func() json.RawMessage {
	return sync.OnceValue(capabilities.SchemaOf[Result])
}

func (t tool) id() string {
	return Category + "." + strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(t.name, "check_"), "get_"), "_check") + ".v1"
}

// Capabilities lists the checks. PriceOf turns a list price into the operator's.
func (c *Checker) Capabilities(priceOf func(id string, listed money.Money) money.Money) (all []capabilities.Capability) {
	for _, each := range tools {
		if each.name == feedTool.name && c.FeedPaid {
			each.price = paid
		}
		each.price = priceOf(each.id(), each.price)
		all = append(all, capability{each, c})
	}
	return all
}

type capability struct {
	tool
	checker *Checker
}

type terms struct {
	PerCall money.Money `json:"per_call"`
	capabilities.FixtureTerms
}

func (c capability) timeout() time.Duration { return c.checker.Timeout * timeoutsPerCall }

func (c capability) Describe() capabilities.Description {
	formula := "per call; free for a test fixture, or if no source could be read"
	switch {
	case c.price.IsZero():
		formula = "free"
	case c.paidFixtures:
		formula = "per call; free if no source could be read"
	case c.freeIfAbsent:
		formula += "; free if nothing is found"
	}
	return capabilities.Description{
		ID: c.id(), Name: c.title, Description: c.description, Category: Category, Tool: c.name, Providers: []string{c.provider},
		UnitPrice: c.price.String(), DefaultHold: c.price, PriceUnit: "call", PriceDetail: capabilities.PriceDetail{Formula: formula},
		Keyless:     capabilities.Keyless{PerHour: max(cmp.Or(c.perHour, perHourDefault), 0), FreeIfAbsent: c.freeIfAbsent},
		InputSchema: inputSchema(c.arguments), OutputSchema: c.output(), Limits: capabilities.Limits{TimeoutSec: int(c.timeout().Seconds())},
	}
}

func (c capability) Offer(input []byte) (capabilities.Offer, error) {
	asked, err := c.read(input)
	quoted := terms{c.price, capabilities.FixtureTerms{Fixture: asked.fixture}}
	free := asked.fixture && !c.paidFixtures
	if free {
		quoted.PerCall = money.Zero
	}
	offer := capabilities.Fixed(quoted.PerCall, capabilities.Plan{Terms: quoted, Timeout: c.timeout()})
	offer.Providers, offer.Repeatable, offer.Fixture = []string{c.provider}, true, free
	return offer, err
}

func (c capability) Run(ctx context.Context, job capabilities.Job) (outcome capabilities.Outcome, err error) {
	var quoted terms
	if err := json.Unmarshal(job.Terms, &quoted); err != nil {
		return outcome, fmt.Errorf("read the call's terms: %w", err)
	}
	asked, err := c.read(job.Input)
	if err != nil {
		return outcome, err
	}
	q, err := c.checker.inquire(ctx, asked.fixture)
	if err != nil {
		return outcome, err
	}
	q.requestID, q.accountID = job.RequestID, job.AccountID
	q.visitor, _ = job.Visitor.(Visitor)
	result, err := asked.ask(ctx, q)
	if err != nil {
		return outcome, capabilities.Citing(err, job.RequestID)
	}
	found := result.findings()
	if found.RequestID, found.TestFixture = q.requestID, q.fixture; found.Status == "" {
		found.Status = found.verdict()
	}
	if outcome.Bill = capabilities.BillOf("call", 1, quoted.PerCall); found.waived || !found.checkedAnything() {
		outcome.Bill = capabilities.BillOf("call", 0, quoted.PerCall)
	}
	outcome.SourceFailure = found.sourceFailure()
	outcome.Result, err = q.signed(ctx, c.name, job.Input, result)
	return outcome, err
}

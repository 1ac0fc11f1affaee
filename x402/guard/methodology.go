package guard

import (
	"context"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentpay/agentpay/x402/riskcheck"
)

type methodology struct {
	Checks      []string         `json:"checks"`
	Rules       []riskcheck.Rule `json:"rules"`
	Tiers       []tier           `json:"tiers"`
	Prices      prices           `json:"prices"`
	CannotSee   []string         `json:"cannot_see"`
	Measured    []figure         `json:"measured"`
	Caveat      string           `json:"caveat"`
	NotMeasured []string         `json:"not_measured"`
	Error       *problem         `json:"error,omitempty"`
}

type tier struct {
	Tier      string           `json:"tier"`
	ScoreFrom int              `json:"score_from"`
	Action    riskcheck.Action `json:"action"`
}

type prices struct {
	Key        string `json:"check_usd"`
	X402       string `json:"x402_usd"`
	Simulation string `json:"simulation_usd"`
}

// figure is a row of the Threat checks table in docs/performance.md.
type figure struct {
	Figure string `json:"figure"`
	Result string `json:"result"`
}

func methodologyTool(context.Context, *mcp.ServerSession, []byte) *methodology {
	return methodologyWith(nil)
}

func methodologyWith(failure *problem) *methodology {
	return &methodology{
		Checks: []string{
			"The wallet, and the other parties to the payment or transaction, against the OFAC list, and a scam-address feed if the gateway has one",
			"The site against a phishing list, and its name against well-known brands",
			"The wallet on chain: whether it is a contract, and whether it has been used",
			"A transaction, if one is given, by simulation: what leaves, what comes back, and who is given a right over the sender's assets",
			"The context for injected instructions, by a model that can only lower the score. A context that no model read is a warning",
		},
		Rules: riskcheck.Rules(), Tiers: tiers(),
		Prices: prices{priceByKey.String(), priceByX402.String(), priceSimulated.String()},
		CannotSee: []string{
			"A scammer who is on no list and only receives a transfer",
			"A phishing site that is on no list and imitates no known brand",
			"Indirect exposure to sanctions: only addresses that are themselves listed are found",
			"The value of what comes back in a swap, fake tokens, and contracts that behave differently when simulated or later",
			"Drainer bytecode: a contract's code is not compared with that of known drainers",
			"Anything that is left out of context, or planted in it",
		},
		Measured: []figure{
			{"Peak memory to read OFAC's 121 MB publication, and find exactly its 758 listings", "27 MB"},
			{"OpenDNS's 10,000 popular domains of 2014 that are taken for look-alikes", "0.33%"},
			{"Generated imitations of our 67 brands that are caught, of about 2,650 each", "Typos 93.6%, homographs 99.2%, brand and word 92.5%"},
		},
		Caveat:      "The look-alike rules were adjusted once after a first run on these same two sets, so expect other names to do a little worse.",
		NotMeasured: []string{"How many real drainers are caught", "How many real merchants are allowed", "How well injected instructions are detected"},
		Error:       failure,
	}
}

func tiers() (found []tier) {
	for score := riskcheck.ScoreMax; score >= 0; score-- {
		name, action := riskcheck.Grade(score)
		if len(found) == 0 || found[len(found)-1].Tier != name {
			found = append(found, tier{Tier: name, Action: action})
		}
		found[len(found)-1].ScoreFrom = score
	}
	return found
}

func (m *methodology) failure() *problem { return m.Error }

func (m *methodology) text() string {
	var out lines
	out.list("What is checked:", m.Checks)
	out.add("The score starts at %d, and the lowest cap among the rules that fire wins:", riskcheck.ScoreMax)
	for _, rule := range m.Rules {
		out.add("- %d, %s: %s", rule.Cap, rule.Category, rule.Meaning)
	}
	var grades []string
	for _, each := range m.Tiers {
		grades = append(grades, fmt.Sprintf("%s from %d (%s)", each.Tier, each.ScoreFrom, each.Action))
	}
	out.add("Tiers: %s", joined(", ", grades...))
	out.add("List prices of a check: %s from credits, %s by x402, and %s either way with a transaction", dollars(m.Prices.Key), dollars(m.Prices.X402), dollars(m.Prices.Simulation))
	out.list("What the checks cannot see:", m.CannotSee)
	out.add("Measured:")
	for _, each := range m.Measured {
		out.add("- %s: %s", each.Figure, each.Result)
	}
	out.add("%s", m.Caveat)
	out.list("No figure has been measured for:", m.NotMeasured)
	return out.String()
}

package threat

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/agentpay/agentpay/capabilities/threat/internal/lookalike"
	"github.com/agentpay/agentpay/internal/refusal"
)

const statusOK, statusNotFound, problemsMax = 200, 404, 20

var cardArgument = argument{
	name: "url", code: refusal.InvalidURL, optional: true, rules: urlArgument.rules, expected: "the https URL of an agent or of its card", example: "https://agent.example.com",
}

var agentCardTool = tool{
	name: "check_agent_card", title: "Agent Card Check", provider: onLookups, output: schemaOf[cardResult](),
	description: "Inspect another agent's A2A card before trusting it: validity, impersonation, and its domain's age and reputation",
	arguments:   []argument{cardArgument, {name: "domain", optional: true, expected: "the agent's hostname, in place of a url", example: "agent.example.com"}},
	read: reading(func(input struct {
		URL    string `json:"url"`
		Domain string `json:"domain"`
	}) (question, error) {
		if (input.URL == "") == (input.Domain == "") {
			return question{}, cardArgument.invalid("or domain is needed, and not both")
		}
		address, err := cardURL(cardArgument, input.URL+input.Domain)
		return question{ask: func(ctx context.Context, q *inquiry) (answer, error) { return q.agentCard(ctx, address) }}, err
	}),
}

func cardURL(as argument, typed string) (*url.URL, error) {
	if typed = Pasted(typed); !strings.Contains(typed, "://") {
		typed = "https://" + typed
	}
	return httpsURL(as, typed)
}

type cardResult struct {
	CardURL         string   `json:"card_url"`
	Found           bool     `json:"found"`
	Valid           *bool    `json:"valid"`
	Problems        []string `json:"problems"`
	Name            *string  `json:"name"`
	ClaimedBrand    *string  `json:"claimed_brand"`
	Skills          int      `json:"skills"`
	Domain          *string  `json:"domain"`
	DomainAgeDays   *int     `json:"domain_age_days"`
	HostnameVerdict *string  `json:"hostname_verdict"`
	Findings
}

func (q *inquiry) agentCard(ctx context.Context, address *url.URL) (*cardResult, error) {
	result, host := &cardResult{}, address.Hostname()
	var domain *domainAge
	var repute *reputation
	var err, reputeErr error
	Together(func() { domain = q.domainAge(ctx, host) }, func() { repute, reputeErr = q.reputation(ctx, host) }, func() { err = q.readCard(ctx, result, address) })
	if result.Domain, result.DomainAgeDays = domain.Domain, domain.AgeDays; reputeErr == nil {
		result.HostnameVerdict = &repute.Verdict
	}
	result.merge(domain.Findings, repute.Findings)
	return result, err
}

func (q *inquiry) readCard(ctx context.Context, result *cardResult, address *url.URL) (err error) {
	places := []string{address.String()}
	if origin := "https://" + address.Host; !strings.HasSuffix(address.Path, ".json") {
		places = []string{origin + "/.well-known/agent-card.json", origin + "/.well-known/agent.json"}
	}
	var page Page
	for _, result.CardURL = range places {
		result.Checks = nil
		if page, err = q.visit(ctx, &result.Findings, "agent card", result.CardURL); page.Status != statusNotFound {
			break
		}
	}
	if result.Found = page.Status == statusOK; !result.Found {
		result.CardURL = places[0]
		result.find(cardMissing)
		return err
	}
	var card object
	_ = json.Unmarshal(page.Body, &card) // Then everything is missing from it.
	result.Problems = cardProblems(card)
	if result.Valid = new(len(result.Problems) == 0); !*result.Valid {
		result.find(cardInvalid)
	}
	name, _ := card["name"].(string)
	result.Name, result.Skills = orNil(quoted(name)), len(objectsIn(card["skills"]))
	brand, own := lookalike.Claimed(quoted(name), address.Hostname(), q.brands(ctx, &result.Findings))
	if result.ClaimedBrand = orNil(brand); brand != "" && !own {
		result.find(cardImpersonation)
	}
	return nil
}

type object = map[string]any

func objectsIn(list any) (objects []object) {
	items, _ := list.([]any)
	for _, item := range items {
		each, _ := item.(object)
		objects = append(objects, each)
	}
	return objects
}

// cardProblems takes a card with supportedInterfaces for version 1.0, which has no url of its own.
func cardProblems(card object) (problems []string) {
	if card == nil {
		return []string{"the card is not a JSON object"}
	}
	need := func(in object, place, kind string, names ...string) {
		for _, name := range names {
			text, _ := in[name].(string)
			_, isList := in[name].([]any)
			_, isObject := in[name].(object)
			address, err := url.Parse(text)
			isURL := err == nil && address.Scheme == "https" && address.Host != ""
			if !map[string]bool{"text": text != "", "a list": isList, "an object": isObject, "an https URL": isURL}[kind] {
				problems = append(problems, place+name+" must be "+kind)
			}
		}
	}
	need(card, "", "text", "name", "description", "version")
	need(card, "", "an object", "capabilities")
	need(card, "", "a list", "defaultInputModes", "defaultOutputModes", "skills")
	interfaces := objectsIn(card["supportedInterfaces"])
	if len(interfaces) == 0 {
		need(card, "", "an https URL", "url")
		need(card, "", "text", "protocolVersion")
	}
	for i, each := range interfaces {
		place := fmt.Sprintf("supportedInterfaces[%d].", i)
		need(each, place, "text", "protocolBinding", "protocolVersion")
		if each["protocolBinding"] == "GRPC" {
			need(each, place, "text", "url")
		} else {
			need(each, place, "an https URL", "url")
		}
	}
	for i, skill := range objectsIn(card["skills"]) {
		need(skill, fmt.Sprintf("skills[%d].", i), "text", "id", "name", "description")
		need(skill, fmt.Sprintf("skills[%d].", i), "a list", "tags")
	}
	return slices.Clip(problems[:min(len(problems), problemsMax)])
}

package dashboard

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/chat"
	"github.com/agentpay/agentpay/capabilities/image"
	"github.com/agentpay/agentpay/capabilities/places"
	"github.com/agentpay/agentpay/capabilities/webcrawl"
	"github.com/agentpay/agentpay/capabilities/webfetch"
	"github.com/agentpay/agentpay/capabilities/websearch"
	"github.com/agentpay/agentpay/capabilities/youtube"
)

const (
	mcpSnippet = `{
  "mcpServers": {
    "agentpay": {
      "type": "http",
      "url": %q,
      "headers": {"Authorization": "Bearer %s"}
    }
  }
}`
	curlSnippet = `curl $AGENTPAY_URL/agent/v1/%s \
  -H "Authorization: Bearer $AGENTPAY_KEY"`
	callSnippet = ` \
  -H "Idempotency-Key: first-%s" -H "Prefer: wait=30" \
  -d %s`

	// modelsTriedMax bounds the quotes that are asked for one capability.
	modelsTriedMax = 3
)

// firstCalls are tried in this order. $MODEL stands for one of the capability's models.
var firstCalls = []struct{ endpoint, input string }{
	{webfetch.ID, `{"url": "https://example.com"}`},
	{chat.ID, `{"model": $MODEL, "messages": [{"role": "user", "content": "Say hello"}], "max_tokens": 100}`},
	{websearch.ID, `{"query": "prepaid API gateways"}`},
	{places.ID, `{"query": "coffee in Lisbon"}`},
	{youtube.ID, `{"query": "double-entry bookkeeping"}`},
	{webcrawl.ID, `{"start_url": "https://example.com", "max_pages": 1}`},
	{image.ID, `{"model": $MODEL, "prompt": "A lighthouse at dawn"}`},
	{"threat.hostname_reputation.v1", `{"hostname": "pg1-test-flagged.invalid"}`},
	{"threat.domain_age.v1", `{"domain": "pg1-test-flagged.invalid"}`},
	{"threat.cve_details.v1", `{"cve_id": "CVE-0000-0001"}`},
}

// snippets are what to paste to use a key. Each is one that works for this key, as it now stands.
func (r *request) snippets(issued account.IssuedKey) data {
	key := issued.Key
	if inForce, err := account.KeyInForce(r.DB.ORM(r.ctx), key.ID); err == nil { // The secret matters more.
		key = inForce
	}
	usable := slices.DeleteFunc(r.Catalog.For(key.AccountID).All(), func(entry capabilities.Description) bool {
		return entry.UnavailableReason != "" || !key.Allows(entry.ID)
	})
	example := fmt.Sprintf("export AGENTPAY_URL=%s\nexport AGENTPAY_KEY=%s\n\n"+curlSnippet,
		shellQuote(r.PublicURL), issued.Secret, "key")
	body, advice := r.firstCall(key, usable)
	switch {
	case body != "":
		example += fmt.Sprintf("\n\n"+curlSnippet+callSnippet, "invocations", rand.Text(), shellQuote(body))
	case len(usable) > 0:
		example += fmt.Sprintf("\n\n"+curlSnippet, "catalog/endpoints/"+shellQuote(usable[0].ID))
		advice = "The second is free too, and describes " + usable[0].ID + ". " + advice
	}
	shown := data{
		"example": example, "advice": advice, "status": key.Status,
		"mcp": fmt.Sprintf(mcpSnippet, r.PublicURL+"/api/mcp", issued.Secret),
	}
	forOpenAI := func(entry capabilities.Description) bool { return entry.ID == chat.ID || entry.ID == image.ID }
	if slices.ContainsFunc(usable, forOpenAI) {
		shown["openai"] = fmt.Sprintf("export OPENAI_BASE_URL=%s\nexport OPENAI_API_KEY=%s",
			shellQuote(r.PublicURL+"/v1"), issued.Secret)
	}
	return shown
}

// firstCall returns the body of a call that would be admitted for the key, and what it costs. If none would be, the
// body is empty and the advice says why.
func (r *request) firstCall(key account.Key, usable []capabilities.Description) (body, advice string) {
	for _, first := range firstCalls {
		at := slices.IndexFunc(usable, func(entry capabilities.Description) bool { return entry.ID == first.endpoint })
		if at < 0 {
			continue
		}
		for _, input := range withModels(first.input, usable[at].Models) {
			asked := invocation.Request{Caller: key.Caller(), Endpoint: first.endpoint, Input: []byte(input), RequestID: r.id()}
			switch quote, err := r.Invocations.Quote(asked); {
			case err != nil:
			case quote.Refusal == nil:
				return fmt.Sprintf(`{"endpoint": %q, "input": %s}`, first.endpoint, input),
					fmt.Sprintf("The second calls %s, and holds %s.", first.endpoint, quote.Hold.Display())
			case advice == "":
				advice = "A paid call would be refused for now. " + sentence(quote.Refusal.Message)
			}
		}
	}
	return "", advice
}

func withModels(input string, models []capabilities.Model) (inputs []string) {
	if len(models) == 0 {
		return []string{input}
	}
	for _, model := range models[:min(len(models), modelsTriedMax)] {
		id, _ := encode(model.ID) // A string always encodes.
		inputs = append(inputs, strings.Replace(input, "$MODEL", string(id), 1))
	}
	return inputs
}

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

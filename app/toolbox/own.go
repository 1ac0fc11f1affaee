package toolbox

import (
	"context"
	"encoding/json"
	"time"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/internal/wire"
	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/internal/strictjson"
)

// ownTool is about the gateway itself. It is free, and its result is that of the same request on /agent/v1.
type ownTool struct {
	name, title, description string
	input, output            string
	changes                  bool
	// offered, if set, keeps it out of some callers' lists.
	offered func(*account.Key) bool
	run     func(context.Context, *Box, Call) (any, error)

	schema *strictjson.Schema
}

const (
	idProperty   = `"id":{"type":"string","description":"An invocation's id, which begins with inv_."}`
	childrenPage = 100
	childOutput  = `{"type":"object","required":["id","status"],"properties":{"id":{"type":"string"},"status":{"type":"string"},"budget":{"type":"string"},"spent":{"type":"string"},"secret":{"type":"string"}}}`
	callOutput   = `{"type":"object","required":["id","status","billing"],"properties":{"id":{"type":"string"},"status":{"type":"string"},"result":{},"billing":{"type":"object"}}}`
)

func object(required, properties string) string {
	return `{"type":"object","additionalProperties":false,"required":[` + required + `],"properties":{` + properties + `}}`
}

var ownTools = compiled([]ownTool{{
	name: "get_balance", title: "Balance", description: "See your key's wallet balance, its limits, what it has used, and the capabilities that it may call",
	input:  object(``, ``),
	output: `{"type":"object","required":["available","held"],"properties":{"available":{"type":"string"},"held":{"type":"string"},"today_used":{"type":"string"}}}`,
	run: keyed(func(ctx context.Context, b *Box, call Call, _ struct{}) (any, error) {
		return b.Standing(ctx, *call.Key)
	}),
}, {
	name: "get_quote", title: "Quote", description: "See what a call of a tool would hold, and whether your key could make it now. Nothing is run",
	input: object(`"tool"`, `"tool":{"type":"string","description":"The tool's name."},"arguments":{"type":"object","description":"What you would give it."},`+
		`"max_charge":{"type":"string","description":"The most that you would pay, in dollars, such as \"0.05\"."}`),
	output: `{"type":"object","required":["allowed","hold"],"properties":{"allowed":{"type":"boolean"},"hold":{"type":"string"},"worst_case":{"type":"string"},"refusal":{"type":"object"}}}`,
	run:    keyed(quote),
}, {
	name: "get_invocation", title: "Fetch a Call", description: "Get the status, result and bill of an earlier call by its id, waiting a while for it to end",
	input:  object(`"id"`, idProperty+`,"wait":{"type":"integer","minimum":0,"maximum":50,"default":25,"description":"The most seconds to wait."}`),
	output: callOutput,
	run: func(ctx context.Context, b *Box, call Call) (any, error) {
		asked := struct {
			ID      string `json:"id"`
			WaitSec int    `json:"wait"`
		}{WaitSec: 25}
		if err := capabilities.Decode(call.Arguments, &asked); err != nil {
			return nil, err
		}
		return b.Await(ctx, call.Visitor, asked.ID, time.Duration(asked.WaitSec)*time.Second)
	},
}, {
	name: "cancel_invocation", title: "Cancel a Call", description: "Cancel a call that has not started, and get its hold back", changes: true,
	input: object(`"id"`, idProperty), output: callOutput,
	run: keyed(func(_ context.Context, b *Box, call Call, asked byID) (any, error) {
		return b.Invocations.Cancel(call.Key.Caller(), asked.ID)
	}),
}, {
	name: "create_child_key", title: "Create a Child Key", changes: true, offered: delegates, input: wire.MintSchema, output: childOutput,
	description: "Make a key for one run or sub-agent, on your wallet, with a hard budget and an expiry. Its secret is shown once, or again to a repeat with the same idempotency key",
	run: keyed(func(ctx context.Context, b *Box, call Call, asked wire.Mint) (any, error) {
		return b.Mint(ctx, *call.Key, asked, account.Once{IdempotencyKey: call.IdempotencyKey, ParentSecret: call.secret})
	}),
}, {
	name: "list_child_keys", title: "List Child Keys", description: "List the keys that you have made, newest first and 100 to a page, with what each has spent", offered: delegates,
	input:  object(``, `"p":{"type":"integer","minimum":1,"maximum":1000000,"default":1,"description":"The page."}`),
	output: `{"type":"object","required":["items","total"],"properties":{"items":{"type":"array","items":` + childOutput + `},"total":{"type":"integer"}}}`,
	run: keyed(func(ctx context.Context, b *Box, call Call, asked struct {
		Page int `json:"p"`
	}) (any, error) {
		children, total, err := b.Children(ctx, *call.Key, max(asked.Page-1, 0)*childrenPage, childrenPage)
		return map[string]any{"items": children, "total": total}, err
	}),
}, {
	name: "revoke_child_key", title: "Revoke a Child Key", description: "End a key that you have made, and all below it", changes: true, offered: delegates,
	input: object(`"id"`, `"id":{"type":"string","description":"The key's id, which begins with key_."}`), output: childOutput,
	run: keyed(func(ctx context.Context, b *Box, call Call, asked byID) (any, error) {
		return b.Revoke(ctx, *call.Key, asked.ID)
	}),
}, {
	name: "subscribe_alerts", input: `{}`, offered: func(*account.Key) bool { return false },
	run: func(context.Context, *Box, Call) (any, error) {
		return nil, refusal.New(refusal.NotAvailable, "alerts are not available, and nothing was charged: POST /api/watchlists watches items and sends a webhook when one changes")
	},
}})

func delegates(key *account.Key) bool { return key != nil && key.Delegate }

type byID struct {
	ID string `json:"id"`
}

func compiled(tools []ownTool) []ownTool {
	for i := range tools {
		tools[i].schema = strictjson.MustCompile(tools[i].input)
	}
	return tools
}

func (t ownTool) listed() Tool {
	return Tool{
		Name: t.name, Title: t.title, Description: t.description + ". Price: free.", Category: "wallet",
		Input: []byte(t.input), Output: []byte(t.output), ReadOnly: !t.changes,
	}
}

// keyed decodes the arguments of a tool that needs a key.
func keyed[Arguments any](run func(context.Context, *Box, Call, Arguments) (any, error)) func(context.Context, *Box, Call) (any, error) {
	return func(ctx context.Context, b *Box, call Call) (any, error) {
		var arguments Arguments
		if call.Key == nil {
			return nil, needsKey("this tool")
		}
		if err := capabilities.Decode(call.Arguments, &arguments); err != nil {
			return nil, err
		}
		return run(ctx, b, call, arguments)
	}
}

func needsKey(what string) error {
	return refusal.New(refusal.KeyInvalid, "%s needs an agent key: send one as Authorization: Bearer agk_... or in %s", what, wire.KeyHeader)
}

func quote(_ context.Context, b *Box, call Call, asked struct {
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	MaxCharge *string         `json:"max_charge"`
}) (any, error) {
	entry, catalogued, err := b.find(call.Key, asked.Tool)
	if err != nil || !catalogued {
		return nil, refusal.Invalid("tool", "is not one that is sold: give the name of a tool whose description has a price")
	}
	request := invocation.Request{Caller: call.Key.Caller(), Endpoint: entry.Description.ID, Input: orEmpty(asked.Arguments), RequestID: call.RequestID}
	if asked.MaxCharge != nil {
		if request.MaxCharge, err = wire.ParseAmount("max_charge", *asked.MaxCharge); err != nil {
			return nil, err
		}
	}
	return b.Quote(request)
}

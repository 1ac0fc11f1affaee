package a2a

import (
	"cmp"
	"encoding/json"
	"maps"
	"time"

	"github.com/agentpay/agentpay/app/toolbox"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/internal/strictjson"
)

const contextIDBytesMax = 200

type sendParams struct {
	Message struct {
		TaskID    string `json:"taskId"`
		ContextID string `json:"contextId"`
		Parts     []struct {
			Data json.RawMessage `json:"data"`
			Text string          `json:"text"`
		} `json:"parts"`
		Metadata map[string]any `json:"metadata"`
	} `json:"message"`
	Metadata      map[string]any `json:"metadata"`
	Configuration struct {
		Blocking          *bool `json:"blocking"`
		ReturnImmediately bool  `json:"returnImmediately"`
	} `json:"configuration"`
}

type order struct {
	Skill     string          `json:"skill"`
	Arguments json.RawMessage `json:"arguments"`
}

// order finds the first part that names a skill. A client that can send only text may put the same JSON there.
func (p sendParams) order(depthMax int) (found order) {
	for _, part := range p.Message.Parts {
		if part.Data == nil {
			part.Data, _ = strictjson.Normalize([]byte(part.Text), depthMax) // Then it is only words.
		}
		if capabilities.Decode(part.Data, &found) == nil && found.Skill != "" {
			return found
		}
	}
	return order{}
}

func (r request) send() (task, *toolbox.RPCError) {
	var params sendParams
	if capabilities.Decode(r.Params, &params) != nil || len(params.Message.ContextID) > contextIDBytesMax {
		return task{}, r.refuse(toolbox.CodeParams, "params must have a message with a list of parts, and a contextId of at most 200 bytes")
	}
	message, asked := params.Message, params.order(r.JSONDepth)
	call := toolbox.Call{Visitor: r.Visitor, Tool: asked.Skill, Arguments: asked.Arguments, Resource: r.PublicURL + Path, Wait: toolbox.WaitUsual}
	if blocking := params.Configuration.Blocking; params.Configuration.ReturnImmediately || blocking != nil && !*blocking {
		call.Wait = 0
	}
	switch err := cmp.Or(call.ReadOptions(params.Metadata, "agentpay.", paymentPayload), call.ReadOptions(message.Metadata, "agentpay.", paymentPayload)); {
	case err != nil:
		return task{}, r.failure(err)
	case ids.Valid("inv", message.TaskID):
		return task{}, r.refuse(codeUnsupported, "that task takes no more messages: read it by its id, or send a new message with no taskId")
	case message.TaskID != "":
		return r.resume(message.TaskID, message.Metadata[paymentStatus] == "payment-rejected", call)
	case call.Tool == "":
		return task{}, r.refuse(toolbox.CodeParams, `the message names no skill: send a data part such as {"skill": "check_domain_age", "arguments": {"domain": "example.com"}}`)
	}
	return r.run(unpaidTask{ID: ids.New("tsk"), KeyID: r.keyID(), ContextID: message.ContextID, Skill: call.Tool, Arguments: call.Arguments}, call)
}

// resume takes the answer to a challenge. The call is the one that was quoted, whatever the message's parts say.
func (r request) resume(id string, declined bool, call toolbox.Call) (task, *toolbox.RPCError) {
	waiting, err := r.unpaid(id)
	switch {
	case err != nil:
		return task{}, r.failure(err)
	case waiting.Cancelled:
		return task{}, r.refuse(codeUnsupported, "the task was cancelled: send a new message with no taskId")
	case waiting.Lapsed:
		found, err := r.find(id)
		return found, r.failure(err)
	case declined:
		ended, err := r.cancel(id)
		ended.payment = map[string]any{paymentStatus: "payment-rejected"}
		return ended, r.failure(err)
	}
	if waiting.Once == waiting.ID && call.IdempotencyKey != "" {
		if waiting, err = r.adoptKey(waiting, call); err != nil {
			return task{}, r.failure(err)
		}
	}
	call.Tool, call.Arguments, call.Once, call.SkipsFreeTier = waiting.Skill, waiting.Arguments, waiting.Once, true
	return r.run(waiting, call)
}

func (r request) run(asked unpaidTask, call toolbox.Call) (task, *toolbox.RPCError) {
	outcome := r.Call(r.c.Request().Context(), call)
	maps.Copy(r.c.Response().Header(), outcome.Header)
	made, id := outcome.Invocation, asked.ID
	if made != nil && asked.Once == "" {
		id = made.ID
	}
	switch refused := outcome.Refusal; {
	case outcome.Challenge != nil && made == nil:
		if err := r.quote(&asked, outcome); err != nil {
			return task{}, r.failure(err)
		}
		if err := r.keepUnpaid(asked, call); err != nil {
			return task{}, r.failure(err)
		}
	case refused != nil && (made == nil || outcome.Check && made.Final() && refused.Code != refusal.SettlementUnknown && refused.Code != refusal.PaymentFailed):
		return task{}, faultOf(outcome)
	}
	shown := r.taskOf(id, asked.ContextID, outcome)
	if made == nil && outcome.Result != nil && !outcome.Private && len(outcome.Result) <= recentBytesMax {
		r.recent.Add(id, recentTask{shown, r.keyID()})
	}
	return shown, nil
}

// quote completes an outcome's Quote, if it has one, and gives a new task the time that it is good until.
func (r request) quote(asked *unpaidTask, outcome toolbox.Outcome) error {
	if outcome.Quote == nil {
		return nil
	}
	if asked.QuoteExpiresAt == nil {
		now, err := r.db.Now(r.c.Request().Context())
		if err != nil {
			return err
		}
		asked.QuoteExpiresAt = new(now.Add(cmp.Or(outcome.QuoteLife, unpaidLife)).Truncate(time.Second))
	}
	maps.Copy(outcome.Quote, map[string]any{
		"job_id": asked.ID, "quote_expires_at": asked.QuoteExpiresAt.UTC(),
		"how_to_pay": "Send a message whose taskId is the job_id, with the signed payment in its metadata as " + paymentPayload + ". It is settled only if the job succeeds.",
	})
	return nil
}

package chat

import (
	"context"

	"github.com/go-json-experiment/json"

	"github.com/agentpay/agentpay/capabilities"
)

// stub stands in for a completion that cannot be delivered. The call still succeeds and is settled.
type stub struct {
	Error     string `json:"agentpay_error"`
	Truncated bool   `json:"truncated,omitzero"`
	Status    int    `json:"status,omitzero"`
	Message   string `json:"message,omitzero"`
}

func (c capability) Run(ctx context.Context, job capabilities.Job) (capabilities.Outcome, error) {
	request, err := parse(job.Input)
	if err != nil {
		return capabilities.Outcome{}, err
	}
	var quoted terms
	completer, err := c.models.Clients.Open(job, &quoted)
	if err != nil {
		return capabilities.Outcome{}, err
	}
	// The limit that was held is always sent, even when the caller named none.
	request.MaxTokens = quoted.MaxTokens
	reply, err := completer.Complete(ctx, request)
	if err != nil {
		return capabilities.Outcome{}, err
	}

	outcome := bill(quoted.Price, request, reply)
	switch {
	case reply.Rejection != nil:
		outcome.Result, err = json.Marshal(stub{Error: "upstream_status", Status: reply.Rejection.Status, Message: reply.Rejection.Message})
	case reply.Truncated || len(reply.Body) > capabilities.ResultBytesMax:
		outcome.TooLarge = true
	case reply.Body == nil:
		outcome.Result, err = json.Marshal(stub{Error: "response_invalid"})
	case len(reply.Body) > responseBytesMax:
		outcome.Result, err = json.Marshal(stub{Error: "chat_response_too_large", Truncated: true})
	default:
		outcome.Result = reply.Body
	}
	return outcome, err
}

func bill(price Price, request Request, reply Reply) capabilities.Outcome {
	outcome := capabilities.Outcome{UpstreamCost: reply.Usage.Cost}
	if completed := reply.Body != nil || reply.Truncated; !completed {
		// With no completion there is nothing to estimate from, so only reported usage is charged.
		reply.Usage.PromptTokens = new(reportedOr(reply.Usage.PromptTokens, 0))
		reply.Usage.CompletionTokens = new(reportedOr(reply.Usage.CompletionTokens, 0))
		if *reply.Usage.PromptTokens+*reply.Usage.CompletionTokens == 0 {
			return outcome
		}
	}
	used, estimated := usedTokens(request, reply)
	outcome.Bill = price.bill(used)
	outcome.Bill.Estimated = estimated && price.PerCall == nil
	return outcome
}

package chat

import (
	"context"

	"github.com/go-json-experiment/json"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/refusal"
)

// A result that is not a whole completion says why in ErrorField.
const (
	ErrorField     = "agentpay_error"
	UpstreamStatus = "upstream_status"
	// StreamBroken marks a completion that has only what a stream had made when it broke or was left.
	StreamBroken = "stream_broken"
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
	reply, err := complete(ctx, completer, request, job.Listener)
	if err != nil {
		return capabilities.Outcome{}, err
	}

	outcome := bill(quoted.Price, request, reply)
	switch {
	case reply.Rejection != nil:
		outcome.Result, err = json.Marshal(stub{Error: UpstreamStatus, Status: reply.Rejection.Status, Message: reply.Rejection.Message})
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

func complete(ctx context.Context, completer Completer, request Request, listener *capabilities.Listener) (Reply, error) {
	if listener == nil {
		return completer.Complete(ctx, request)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		select {
		case <-listener.Gone:
			stop(capabilities.Abandoned())
		case <-ctx.Done():
		}
	}()
	reply, err := completer.Stream(ctx, request, listener.Send)
	if left := refusal.From(context.Cause(ctx)); err != nil && left != nil {
		return reply, left // The provider is not to blame, and no other is to be asked.
	}
	return reply, err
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

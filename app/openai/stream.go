package openai

import (
	"fmt"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/refusal"
)

// streamTimeMax is far above a provider's timeout, and so ends only a reply that is read very slowly.
const streamTimeMax = time.Hour

// events is a reply of server-sent events. It begins with its first, so that any earlier failure is a plain HTTP error.
type events struct {
	*echo.Response
	// until bounds the whole reply, however steadily it is read.
	until time.Time
}

func (e events) send(data []byte) error {
	if !e.Committed {
		e.Header().Set(echo.HeaderContentType, "text/event-stream")
		e.Header().Set("X-Accel-Buffering", "no") // Or nginx holds the stream back.
	}
	control := http.NewResponseController(e.Writer)
	_ = control.SetWriteDeadline(time.Now().Add(min(writeTimeMax, time.Until(e.until)))) // Or the usual bound holds.
	if _, err := fmt.Fprintf(e, "data: %s\n\n", data); err != nil {
		return err
	}
	return control.Flush()
}

func (e events) sendJSON(values ...any) error {
	for _, value := range values {
		text, err := capabilities.Encode(value)
		if err == nil {
			err = e.send(text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// stream ends only once the call is settled, so that its last words can be the charge.
func (d door) stream(c echo.Context, request invocation.Request, withUsage bool) error {
	reply := events{c.Response(), time.Now().Add(streamTimeMax)}
	_ = http.NewResponseController(reply.Writer).SetWriteDeadline(time.Now().Add(waitMax + writeTimeMax)) // For an error that comes late.
	made, whole, err := d.relay(c, reply, request)
	var completion map[string]any
	if err == nil {
		completion, err = completionOf(made)
	}
	if err == nil && !whole {
		err = final{refusal.New(refusal.ExecutionInterrupted,
			"the stream was not read fast enough, and lacks its end: %s has the whole result", made.ID)}
	}
	var last []any
	if !reply.Committed {
		if completion["choices"] == nil {
			return err
		}
		// This is a replay, or the provider does not stream.
		last = append(last, chunkOf(completion, asDeltas(completion)))
	}
	if withUsage && completion != nil {
		usage := chunkOf(completion, nil)
		usage["usage"] = completion["usage"]
		last = append(last, usage)
	}
	if err != nil {
		_, body := d.errorOf(c, err)
		return reply.sendJSON(append(last, body)...)
	}
	if err := reply.sendJSON(last...); err != nil {
		return err
	}
	return reply.send([]byte("[DONE]"))
}

// relay runs a call and passes its chunks on. Whole is false if some were not passed on.
func (d door) relay(
	c echo.Context, reply events, request invocation.Request,
) (made invocation.Invocation, whole bool, err error) {
	keyed := request.IdempotencyKey != invocation.ImplicitKey(request.RequestID)
	chunks := startSpool(d.unread, request.Caller.AccountID, reply.send)
	// The spool is closed even after a panic, and before anything else touches the reply.
	func() {
		defer func() { whole = chunks.close() == nil }()
		named := false
		made, err = d.Worker.Stream(c.Request().Context(), request, waitMax, func(id string, chunk []byte) error {
			if !named {
				reply.Header().Set(invocationHeader, id)
				named = true
			}
			return chunks.add(chunk)
		})
	}()
	if made.ID == "" {
		return made, whole, err
	}
	reply.Header().Set(invocationHeader, made.ID)
	if !keyed && (err != nil || unfinished(made)) {
		return made, whole, final{refusal.New(refusal.ExecutionInterrupted, "the stream may have been charged, and "+
			"repeating it would be a new call: read GET /agent/v1/invocations/%s", made.ID).Because(err)}
	}
	if err != nil {
		return made, whole, err
	}
	return made, whole, failureOf(made)
}

// Package openai is the door for OpenAI's clients: chat, images and the list of models, on the same holds and ledger.
package openai

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/internal/wire"
	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/app/media"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/chat"
	"github.com/agentpay/agentpay/capabilities/image"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/internal/strictjson"
)

const (
	// waitMax is within the ten minutes that the official clients give a request.
	waitMax = 9 * time.Minute
	// writeTimeMax is how long a caller may take over one piece of a reply.
	writeTimeMax     = time.Minute
	invocationHeader = "X-Invocation-Id"
)

var (
	objectSchema = strictjson.MustCompile(`{"type": "object"}`)
	endpoints    = map[string]string{"chat": chat.ID, "image": image.ID}
)

// Config is what the door leads to.
type Config struct {
	wire.Site
	// Worker runs this process's streams.
	Worker *invocation.Worker
	Media  *media.Store
}

type door struct{ Config }

// Mount adds the routes to a server.
func Mount(routes *echo.Echo, config Config) {
	d := door{config}
	routes.POST("/v1/chat/completions", d.keyed(d.chat))
	routes.POST("/v1/images/generations", d.keyed(d.images))
	routes.GET("/v1/models", d.keyed(d.models))
	routes.GET("/v1/models/*", d.keyed(d.model))
	routes.RouteNotFound("/v1/*", func(c echo.Context) error {
		return d.answerError(c, refusal.New(refusal.NotFound, "there is no such route: this gateway has POST /v1/chat/completions, "+
			"POST /v1/images/generations and GET /v1/models, and for counterparty checks POST /v1/risk-check and POST /v1/credits"))
	})
}

func (d door) keyed(next func(echo.Context, account.Key) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		key, err := d.Accounts.Authenticate(c.Request().Context(), wire.Secret(c))
		if err == nil {
			err = next(c, key)
		}
		if err != nil && !c.Response().Committed {
			return d.answerError(c, err)
		}
		return nil
	}
}

// fields is a request's body, less the members that are null, which OpenAI takes as left out.
type fields map[string]json.RawMessage

// take removes a member and decodes it, if it is there.
func (f fields) take(name string, into any) error {
	value, given := f[name]
	if delete(f, name); given && json.Unmarshal(value, into) != nil {
		return refusal.Invalid(name, "has the wrong type: send it as OpenAI's API takes it")
	}
	return nil
}

func (d door) read(c echo.Context, read func(echo.Context) ([]byte, error)) (asked fields, err error) {
	body, err := read(c)
	if err == nil {
		err = d.Decode(body, objectSchema, &asked)
	}
	maps.DeleteFunc(asked, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	return asked, err
}

// request makes a call of what is left of a body. With no Idempotency-Key, every request is a new call.
func (d door) request(c echo.Context, key account.Key, endpoint string, asked fields) (request invocation.Request, err error) {
	request = invocation.Request{Caller: key.Caller(), Endpoint: endpoint, RequestID: wire.RequestID(c), Wide: true}
	var ceiling *string
	if asked.take("max_charge", &ceiling) != nil {
		err = refusal.Invalid("max_charge", `must be dollars in quotes, such as "0.05"`)
	} else if ceiling != nil {
		request.MaxCharge, err = wire.ParseAmount("max_charge", *ceiling)
	}
	if err == nil {
		request.IdempotencyKey, err = wire.Single(c.Request().Header, wire.IdempotencyHeader)
	}
	if request.IdempotencyKey = cmp.Or(request.IdempotencyKey, "request:"+request.RequestID); err == nil {
		request.Input, err = capabilities.Encode(asked)
	}
	return request, err
}

// buy waits for a call. If its caller has left and could never ask for it again, it is cancelled if it still can be.
func (d door) buy(c echo.Context, request invocation.Request) (invocation.Invocation, error) {
	_ = http.NewResponseController(c.Response()).SetWriteDeadline(time.Now().Add(waitMax + writeTimeMax)) // Failing that, the usual bound holds.
	made, _, err := d.Invocations.Invoke(c.Request().Context(), request, waitMax)
	if err == nil && made.Status == invocation.Authorized && c.Request().Header.Get(wire.IdempotencyHeader) == "" {
		if _, err := d.Invocations.Cancel(request.Caller, made.ID); err == nil {
			return made, refusal.New(refusal.ProviderBusy, "the call did not start in time, and nothing was charged: try again later")
		}
	}
	if err != nil {
		return made, err
	}
	return made, ended(c, made)
}

// ended names a call in the reply, and is the error of one that has no result.
func ended(c echo.Context, made invocation.Invocation) error {
	header := c.Response().Header()
	switch header.Set(invocationHeader, made.ID); {
	case made.Result != nil:
		return nil
	case made.Error != nil && made.Billing.Charged.IsZero():
		return refusal.New(made.Error.Code, "%s", made.Error.Message)
	case made.Error != nil:
		return final{refusal.New(made.Error.Code, "%s", made.Error.Message)}
	case made.ResultExpired:
		return refusal.New(refusal.NotFound, "this Idempotency-Key made %s, whose result is no longer kept: use a new one", made.ID)
	}
	return final{refusal.New(refusal.UpstreamTimeout, "the call has not ended yet, and may still be charged: do not repeat it, and read GET /agent/v1/invocations/%s", made.ID)}
}

// withCharge puts what the caller paid in a usage object.
func withCharge(usage map[string]any, made invocation.Invocation) map[string]any {
	usage["cost"], usage["invocation_id"], usage["billing"] = json.RawMessage(made.Billing.Charged.String()), made.ID, made.Billing
	return usage
}

func (d door) listed(key account.Key) (listed []map[string]any) {
	models, _ := d.Catalog.Models("") // It fails only on an unknown kind.
	for _, model := range models {
		if endpoint, sold := endpoints[model.Kind]; sold && key.Allows(endpoint) {
			listed = append(listed, map[string]any{"id": model.ID, "object": "model", "created": 0, "owned_by": "agentpay", "kind": model.Kind, "pricing": model.Pricing})
		}
	}
	return listed
}

func (d door) models(c echo.Context, key account.Key) error {
	return wire.Answer(c, http.StatusOK, map[string]any{"object": "list", "data": d.listed(key)})
}

func (d door) model(c echo.Context, key account.Key) error {
	id, _ := url.PathUnescape(c.Param("*")) // Then it names no model.
	listed := d.listed(key)
	if at := slices.IndexFunc(listed, func(model map[string]any) bool { return model["id"] == id }); at >= 0 {
		return wire.Answer(c, http.StatusOK, listed[at])
	}
	return refusal.Invalid("input.model", "%.80q is not one of the models here: use an id from GET /v1/models", id)
}

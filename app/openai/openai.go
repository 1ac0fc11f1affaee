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
	"github.com/agentpay/agentpay/internal/quota"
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

type door struct {
	Config
	// unread bounds the chunks that the callers of streams have not read yet.
	unread *quota.Pool
}

// Mount adds the routes to a server.
func Mount(routes *echo.Echo, config Config) {
	d := door{config, quota.New(allUnreadBytesMax, accountUnreadBytesMax)}
	routes.POST("/v1/chat/completions", d.buying(d.chat))
	routes.POST("/v1/images/generations", d.buying(d.images))
	routes.GET("/v1/models", d.reading(d.models))
	routes.GET("/v1/models/*", d.reading(d.model))
	routes.RouteNotFound("/v1/*", func(c echo.Context) error {
		return d.answerError(c, refusal.New(refusal.NotFound, "there is no such route: this gateway has POST /v1/chat/completions, "+
			"POST /v1/images/generations and GET /v1/models, and for counterparty checks POST /v1/risk-check and POST /v1/credits"))
	})
}

func (d door) buying(next func(echo.Context, account.Caller) error) echo.HandlerFunc {
	return d.answering(d.Identified(wire.Secret, func(c echo.Context, caller account.Caller) error {
		if err := d.Invocations.CheckRoom(caller); err != nil {
			return err
		}
		return next(c, caller)
	}))
}

func (d door) reading(next func(echo.Context, account.Key) error) echo.HandlerFunc {
	return d.answering(d.Reading(wire.Secret, 0, next))
}

// answering gives a handler's errors OpenAI's shape.
func (d door) answering(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if err := next(c); err != nil && !c.Response().Committed {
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

// request makes a call of what is left of a body.
func (d door) request(
	c echo.Context, caller account.Caller, endpoint string, asked fields,
) (request invocation.Request, err error) {
	request = invocation.Request{Caller: caller, Endpoint: endpoint, RequestID: wire.RequestID(c), Wide: true}
	var ceiling *string
	if asked.take("max_charge", &ceiling) != nil {
		err = refusal.Invalid("max_charge", `must be dollars in quotes, such as "0.05"`)
	} else if ceiling != nil {
		request.MaxCharge, err = wire.ParseAmount("max_charge", *ceiling)
	}
	if err == nil {
		request.IdempotencyKey, err = wire.Single(c.Request().Header, wire.IdempotencyHeader)
	}
	if request.IdempotencyKey = cmp.Or(request.IdempotencyKey, invocation.ImplicitKey(request.RequestID)); err == nil {
		request.Input, err = capabilities.Encode(asked)
	}
	return request, err
}

// buy waits for a call. If the wait ends first, the client may send the request again: that joins the same call.
func (d door) buy(c echo.Context, request invocation.Request) (invocation.Invocation, error) {
	ctx := c.Request().Context()
	_ = http.NewResponseController(c.Response()).SetWriteDeadline(time.Now().Add(waitMax + writeTimeMax)) // Failing that, the usual bound holds.
	made, _, err := d.Invocations.Invoke(ctx, request, waitMax)
	if err != nil {
		return made, err
	}
	c.Response().Header().Set(invocationHeader, made.ID)
	if unfinished(made) && invocation.DeliveryIn(ctx).Abandon() {
		return made, refusal.New(refusal.ProviderBusy,
			"the call did not start in time, and nothing was charged: try again later")
	}
	return made, failureOf(made)
}

func unfinished(made invocation.Invocation) bool { return !made.Final() && made.Result == nil }

// failureOf is the error of a call that has no result.
func failureOf(made invocation.Invocation) error {
	switch {
	case made.Result != nil:
		return nil
	case unfinished(made):
		return refusal.New(refusal.ServiceUnavailable, "%s has not ended yet, and may still be charged: send the same "+
			"request again, which waits for it and pays once, or read GET /agent/v1/invocations/%[1]s", made.ID)
	case made.Error == nil:
		return refusal.New(refusal.NotFound,
			"this Idempotency-Key made %s, whose result is no longer kept: use a new one", made.ID)
	case made.Billing.Charged.IsZero():
		return refusal.New(made.Error.Code, "%s", made.Error.Message)
	}
	return final{refusal.New(made.Error.Code, "%s", made.Error.Message)}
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
	return refusal.Invalid("input.model", "%.80q is not one of the models here: use an id from GET /v1/models", id).
		With("reason", capabilities.UnknownModel)
}

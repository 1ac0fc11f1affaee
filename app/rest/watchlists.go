package rest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/internal/wire"
	"github.com/agentpay/agentpay/app/toolbox"
	"github.com/agentpay/agentpay/app/watchlist"
	"github.com/agentpay/agentpay/app/webhook"
	"github.com/agentpay/agentpay/capabilities/watch"
	"github.com/agentpay/agentpay/internal/refusal"
)

func (d door) createWatchlist(c echo.Context) error {
	return d.post(c, toolbox.Call{Tool: watch.ID, Payable: true}, http.StatusCreated, func(outcome toolbox.Outcome) (any, error) {
		var bought watch.List
		if err := json.Unmarshal(outcome.Result, &bought); err != nil {
			return nil, err
		}
		return d.Watchlists.ShowBought(c.Request().Context(), bought.ID)
	})
}

// held lets a list's holder do something with it.
func (d door) held(act func(c echo.Context, id string) (any, error)) echo.HandlerFunc {
	return func(c echo.Context) error {
		ctx, id := c.Request().Context(), c.QueryParam("id")
		holder := watchlist.Holder{Secret: cmp.Or(c.Request().Header.Get("X-Watchlist-Secret"), wire.Secret(c))}
		if !strings.HasPrefix(holder.Secret, webhook.SecretPrefix) {
			key, err := d.Accounts.Authenticate(ctx, holder.Secret)
			if refusal.Is(err, refusal.KeyInvalid) {
				err = refusal.New(refusal.KeyInvalid, "send the watchlist's secret, or the key that bought it, as Authorization: Bearer")
			}
			if holder.Key = &key; err != nil {
				return err
			}
		}
		if err := d.Watchlists.Admit(ctx, id, holder); err != nil {
			return err
		}
		result, err := act(c, id)
		return wire.AnswerOK(c, result, err)
	}
}

func (d door) showWatchlist(c echo.Context, id string) (any, error) {
	return d.Watchlists.Show(c.Request().Context(), id)
}

func (d door) deleteWatchlist(c echo.Context, id string) (any, error) {
	return map[string]any{"id": id, "deleted": true}, d.Watchlists.Delete(c.Request().Context(), id)
}

package api

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/internal/wire"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/internal/strictjson"
)

var mintSchema = strictjson.MustCompile(wire.MintSchema)

func (d door) mint(c echo.Context, key account.Key) error {
	var asked wire.Mint
	body, err := d.ReadBody(c)
	if err == nil {
		err = d.Decode(body, mintSchema, &asked)
	}
	if err != nil {
		return err
	}
	idempotencyKey, err := wire.Single(c.Request().Header, wire.IdempotencyHeader)
	if err != nil {
		return err
	}
	once := account.Once{IdempotencyKey: idempotencyKey, ParentSecret: wire.Bearer(c)}
	child, err := d.Mint(c.Request().Context(), key, asked, once)
	if err != nil {
		return err
	}
	c.Response().Header().Set(echo.HeaderLocation, prefix+"/keys/"+child.ID)
	return wire.Answer(c, http.StatusCreated, child)
}

func (d door) children(c echo.Context, key account.Key) error {
	_, asked, err := readQuery(c)
	if err != nil {
		return err
	}
	children, total, err := d.Children(c.Request().Context(), key, asked.offset(), asked.Size)
	return wire.AnswerOK(c, pageOf(children, total, asked), err)
}

func (d door) child(c echo.Context, key account.Key) error {
	child, err := d.Descendant(c.Request().Context(), key, c.Param("id"))
	return wire.AnswerOK(c, child, err)
}

func (d door) revoke(c echo.Context, key account.Key) error {
	child, err := d.Revoke(c.Request().Context(), key, c.Param("id"))
	return wire.AnswerOK(c, child, err)
}

// wholeWallet is for the routes that would show a child other keys' calls and deposits.
func (d door) wholeWallet(next func(echo.Context, account.Key) error) echo.HandlerFunc {
	return d.authenticated(func(c echo.Context, key account.Key) error {
		if err := checkWholeWallet(key); err != nil {
			return err
		}
		return next(c, key)
	})
}

func checkWholeWallet(key account.Key) error {
	if key.ParentID != "" {
		return refusal.New(refusal.PolicyDenied, "a child key has neither the wallet's ledger nor its deposits: use the account's own key").With("reason", "child_key")
	}
	return nil
}

package api

import (
	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/internal/wire"
	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/app/signing"
)

func (d door) signingKeys(c echo.Context) error {
	set, err := d.SigningKeys.Set(c.Request().Context(), signing.Kinds()...)
	return wire.AnswerOK(c, set, err)
}

// linkToKeys says where the keys are, if a call's result is signed.
func (d door) linkToKeys(c echo.Context, call invocation.Invocation) {
	if entry, err := d.Catalog.Find(call.Endpoint); err == nil && entry.Description.Tool != "" && call.Result != nil {
		d.LinkToKeys(c.Response().Header())
	}
}

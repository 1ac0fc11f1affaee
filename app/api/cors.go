package api

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/x402"
)

const preflightKeptSec = "7200"

var (
	// Stock x402 clients put Access-Control-Expose-Headers on their paid request, where it must then be allowed.
	browserMaySend = strings.Join([]string{
		echo.HeaderAuthorization, echo.HeaderContentType, idempotencyHeader, "Prefer", paymentMethodHeader,
		x402.PaymentHeaderV1, x402.PaymentHeaderV2, echo.HeaderAccessControlExposeHeaders,
	}, ", ")
	browserMayRead = strings.Join([]string{
		x402.ChallengeHeaderV2, x402.ReceiptHeaderV1, x402.ReceiptHeaderV2,
		echo.HeaderLocation, echo.HeaderRetryAfter, echo.HeaderXRequestID, "Preference-Applied", "Idempotent-Replayed", "Link",
	}, ", ")
)

// allowBrowsers opens the API to any origin. It takes no cookie, so a page can do only what a key that it holds can.
func allowBrowsers(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		request, header := c.Request(), c.Response().Header()
		if request.Header.Get(echo.HeaderOrigin) == "" || !strings.HasPrefix(request.URL.Path, prefix+"/") {
			return next(c)
		}
		header.Set(echo.HeaderAccessControlAllowOrigin, "*")
		header.Set(echo.HeaderAccessControlExposeHeaders, browserMayRead)
		if request.Method != http.MethodOptions {
			return next(c)
		}
		header.Set(echo.HeaderAccessControlAllowMethods, "GET, POST")
		header.Set(echo.HeaderAccessControlAllowHeaders, browserMaySend)
		header.Set(echo.HeaderAccessControlMaxAge, preflightKeptSec)
		return c.NoContent(http.StatusNoContent)
	}
}

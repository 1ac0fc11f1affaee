package wire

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
		echo.HeaderAuthorization, echo.HeaderContentType, IdempotencyHeader, "Prefer", "Payment-Method",
		x402.PaymentHeaderV1, x402.PaymentHeaderV2, echo.HeaderAccessControlExposeHeaders, KeyHeader, toolKeyHeader, "X-Free-Tier", "X-Max-Charge",
	}, ", ")
	// browserMayAlsoSend is by path.
	browserMayAlsoSend = map[string]string{
		"/api/mcp":        ", X-AbuseIPDB-Key, Mcp-Protocol-Version, Mcp-Session-Id, Mcp-Method, Mcp-Name",
		"/api/watchlists": ", X-Watchlist-Secret",
		"/api/a2a":        ", X-AbuseIPDB-Key, A2A-Version, A2A-Extensions, X-A2A-Extensions",
	}
	browserMayRead = strings.Join([]string{
		x402.ChallengeHeaderV2, x402.ReceiptHeaderV1, x402.ReceiptHeaderV2,
		echo.HeaderLocation, echo.HeaderRetryAfter, echo.HeaderXRequestID, "Preference-Applied", "Idempotent-Replayed", "Link",
		"X-Credits-Charged", "X-Credits-Balance", "X-Free-Tier-Limit", "X-Free-Tier-Remaining", "X-Invocation-Id", "X-Should-Retry", "A2A-Extensions", "X-A2A-Extensions",
		"Mcp-Session-Id",
	}, ", ")
)

// AllowBrowsers opens the doors to any origin. They take no cookie, so a page can do only what a key that it holds can.
func AllowBrowsers(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		request, header := c.Request(), c.Response().Header()
		if request.Header.Get(echo.HeaderOrigin) == "" && request.Method != http.MethodOptions {
			return next(c)
		}
		header.Set(echo.HeaderAccessControlAllowOrigin, "*")
		header.Set(echo.HeaderAccessControlExposeHeaders, browserMayRead)
		if request.Method != http.MethodOptions {
			return next(c)
		}
		allowed := browserMaySend + browserMayAlsoSend[request.URL.Path]
		if strings.HasPrefix(request.URL.Path, "/v1/") {
			allowed += ", *" // OpenAI's clients describe themselves in many headers.
		}
		header.Set(echo.HeaderAccessControlAllowMethods, "GET, POST, DELETE")
		header.Set(echo.HeaderAccessControlAllowHeaders, allowed)
		header.Set(echo.HeaderAccessControlMaxAge, preflightKeptSec)
		return c.NoContent(http.StatusNoContent)
	}
}

package api

import (
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
)

// downloadTimeMax replaces the server's usual bound on a reply, which a large video would pass.
const downloadTimeMax = time.Hour

// media needs no key: the address is the secret.
func (d door) media(c echo.Context) error {
	file, err := d.Media.Open(c.Request().Context(), c.Param("name"))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	header := c.Response().Header()
	header.Set(echo.HeaderContentType, file.ContentType)
	header.Set(echo.HeaderContentSecurityPolicy, "default-src 'none'; media-src 'self'; sandbox allow-downloads")
	header.Set(echo.HeaderCacheControl, "private, max-age=86400, immutable")
	header.Set(echo.HeaderAccessControlAllowOrigin, "*")
	if file.Download {
		header.Set(echo.HeaderContentDisposition, "attachment")
	}
	_ = http.NewResponseController(c.Response()).SetWriteDeadline(time.Now().Add(downloadTimeMax)) // Failing that, the usual bound holds.
	http.ServeContent(c.Response(), c.Request(), "", file.CreatedAt, file)
	return nil
}

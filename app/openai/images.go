package openai

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/internal/wire"
	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/capabilities/image"
	"github.com/agentpay/agentpay/internal/refusal"
)

func (d door) images(c echo.Context, caller account.Caller) error {
	asked, err := d.read(c, d.ReadBody)
	if err != nil {
		return err
	}
	format, streamed := "url", false
	if strings.Contains(string(asked["model"]), "gpt-image") {
		format = "b64_json" // These models' clients expect nothing else.
	}
	switch err := cmp.Or(asked.take("response_format", &format), asked.take("stream", &streamed)); {
	case err != nil:
		return err
	case streamed:
		return refusal.Invalid("stream", "is not supported for images: leave it out")
	case format != "url" && format != "b64_json":
		return refusal.Invalid("response_format", "must be url or b64_json")
	}
	for _, name := range []string{"size", "quality"} {
		if string(asked[name]) == `"auto"` {
			delete(asked, name)
		}
	}
	request, err := d.request(c, caller, image.ID, asked)
	if err != nil {
		return err
	}
	made, err := d.buy(c, request)
	if err != nil {
		return err
	}
	var result struct {
		URLs []string `json:"result_urls"`
	}
	_ = json.Unmarshal(made.Result, &result) // It is ours.
	var images []map[string]string
	for _, address := range result.URLs {
		shown := map[string]string{"url": address}
		if format == "b64_json" {
			if shown[format], err = d.inBase64(c, address); err != nil {
				invocation.DeliveryIn(c.Request().Context()).Abandon()
				return invocation.Unreadable(made.ID, err)
			}
		}
		images = append(images, shown)
	}
	return wire.Answer(c, http.StatusOK, map[string]any{"created": made.CreatedAt, "data": images, "usage": withCharge(map[string]any{}, made)})
}

func (d door) inBase64(c echo.Context, address string) (string, error) {
	file, err := d.Media.Open(c.Request().Context(), path.Base(address))
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(file) // It was bounded when it was saved.
	return base64.StdEncoding.EncodeToString(content), err
}

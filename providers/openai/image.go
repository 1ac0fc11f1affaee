package openai

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/image"
	"github.com/agentpay/agentpay/ledger/money"
	"github.com/agentpay/agentpay/providers/internal/upstream"
)

type imageReply struct {
	Data []struct {
		Inline string `json:"b64_json"`
		URL    string `json:"url"`
	} `json:"data"`
	Usage wireUsage      `json:"usage"`
	Error jsontext.Value `json:"error"`
}

// Paint implements image.Painter. It sends no response_format, which GPT image models refuse, and takes either form.
func (c Client) Paint(ctx context.Context, request image.Request, save capabilities.SaveFunc) (*money.Money, error) {
	response, err := c.server().Open(ctx, upstream.Request{Path: cmp.Or(c.ImagePath, "images/generations"), Body: request})
	if err != nil {
		return nil, upstream.GenerateFailed(err)
	}
	defer func() { _ = response.Body.Close() }()
	// One bad image must not lose the others.
	var failures error
	rest, err := liftImages(response.Body, func(encoded io.Reader) {
		failures = cmp.Or(failures, save(base64.NewDecoder(base64.StdEncoding, encoded)))
	})
	var reply imageReply
	upstream.ReadLoosely(rest, &reply)
	for _, made := range reply.Data[:min(len(reply.Data), request.N)] {
		if made.URL != "" && made.Inline != lifted {
			failures = cmp.Or(failures, upstream.Download(ctx, c.Guarded, made.URL, save))
		}
	}
	if upstream.Present(reply.Error) {
		err = fmt.Errorf("an error inside HTTP 200: %s", c.server().Redact(upstream.TextOf(reply.Error)))
	}
	if err = errors.Join(failures, err); err != nil {
		err = capabilities.Lost(err)
	}
	return reply.Usage.Cost.Cost(), err
}

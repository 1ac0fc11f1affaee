// Package image declares image.generate.v1: pictures from a prompt, priced by the picture.
package image

import (
	"context"
	_ "embed"
	"errors"
	"io"

	"github.com/shopspring/decimal"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/internal/field"
	"github.com/agentpay/agentpay/capabilities/internal/shelf"
	"github.com/agentpay/agentpay/ledger/money"
)

// ID is the capability's name in the catalogue.
const ID = "image.generate.v1"

const (
	imagesMax     = 10
	imageBytesMax = capabilities.ResultBytesMax
)

var (
	//go:embed input.schema.json
	inputSchema []byte
	// floorPrice stands for an image's price where no model says.
	floorPrice = money.MustParse("0.04")
)

// Request is the allow-list: only these fields reach an upstream.
type Request struct {
	Model   string `json:"model"`
	Prompt  string `json:"prompt"`
	N       int    `json:"n"`
	Size    string `json:"size,omitzero"`
	Quality string `json:"quality,omitzero"`
}

// Painter asks one upstream, once, and passes each image to save as it arrives. It returns the cost if it knows it.
type Painter interface {
	Paint(ctx context.Context, request Request, save capabilities.SaveFunc) (*money.Money, error)
}

// Price is a model's price, and the sizes and qualities that it takes.
type Price struct {
	PerImage  money.Money          `json:"per_image"`
	Sizes     capabilities.Choices `json:"sizes"`
	Qualities capabilities.Choices `json:"qualities"`
}

// Published is how the list of models shows the price.
func (p Price) Published() any { return p }

// Provider is a named Painter and the models that it serves.
type Provider = capabilities.ModelProvider[Painter, Price]

type terms struct {
	PerImage money.Money         `json:"per_image"`
	Size     capabilities.Choice `json:"size"`
	Quality  capabilities.Choice `json:"quality"`
}

func (t terms) bill(images int) capabilities.Bill {
	bill := capabilities.BillOf("image", images, t.PerImage)
	bill.Multipliers = map[string]decimal.Decimal{"size": t.Size.Multiplier, "quality": t.Quality.Multiplier}
	return bill
}

type capability struct{ models shelf.Shelf[Painter, Price] }

// New returns the capability. Providers of the same model are tried in the order given.
func New(providers ...Provider) capabilities.Capability {
	return capability{shelf.New("image", providers)}
}

func (c capability) Describe() capabilities.Description {
	return c.models.Priced(capabilities.Description{
		ID: ID, Name: "Image Generation", Category: "image", InputSchema: inputSchema, OutputSchema: capabilities.MediaSchema,
		Description: "Generate an image, picture, photo or illustration from a text prompt, and get its URL",
		DefaultHold: floorPrice,
		PriceDetail: capabilities.PriceDetail{
			Formula: "the model's price per image * n * its multipliers for size and quality", MultipliedBy: []string{"n", "size_quality"},
		},
		Limits: capabilities.Limits{MaxN: imagesMax, MaxResponseBytes: imageBytesMax},
	})
}

func (c capability) Offer(input []byte) (capabilities.Offer, error) {
	request, err := parse(input)
	if err != nil {
		return capabilities.Offer{}, err
	}
	listed, unknown := c.models.Find(request.Model)
	if unknown != nil {
		// The contract has max_charge checked before the model is.
		offer := capabilities.Fixed(capabilities.BillOf("image", request.N, floorPrice).Price(), capabilities.Plan{})
		offer.Flaw = unknown
		return offer, nil //nolint:nilerr // The offer carries it.
	}
	quoted := terms{PerImage: listed.Price.PerImage}
	if quoted.Size, err = listed.Price.Sizes.Pick("size", request.Size); err == nil {
		quoted.Quality, err = listed.Price.Qualities.Pick("quality", request.Quality)
	}
	offer := capabilities.Fixed(quoted.bill(request.N).Price(), capabilities.Plan{Terms: quoted, Timeout: listed.Timeout})
	offer.Providers = listed.Providers
	return offer, err
}

func (c capability) Run(ctx context.Context, job capabilities.Job) (outcome capabilities.Outcome, err error) {
	var quoted terms
	painter, err := c.models.Clients.Open(job, &quoted)
	if err != nil {
		return outcome, err
	}
	request, err := parse(job.Input)
	if err != nil {
		return outcome, err
	}
	request.Size, request.Quality = quoted.Size.Value, quoted.Quality.Value
	var saved []string
	outcome.UpstreamCost, err = painter.Paint(ctx, request, func(content io.Reader) error {
		if len(saved) == request.N {
			return nil
		}
		address, err := job.Media.Save(ctx, "image", content, imageBytesMax)
		if err == nil {
			saved = append(saved, address)
		}
		return err
	})
	switch {
	case len(saved) > 0: // Whatever became of the others, these are delivered and billed.
		outcome.Bill = quoted.bill(len(saved))
		outcome.Result, err = capabilities.EncodeMedia(saved)
	case errors.Is(err, capabilities.ErrTooLarge):
		outcome.TooLarge, outcome.Bill, err = true, quoted.bill(1), nil
	case err == nil:
		err = capabilities.Lost(errors.New("HTTP 200 with no image in it"))
	}
	return outcome, err
}

func parse(input []byte) (Request, error) {
	request := Request{N: 1}
	if err := capabilities.Decode(input, &request); err != nil {
		return request, err
	}
	err := field.Text("prompt", &request.Prompt)
	return request, err
}

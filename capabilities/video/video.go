// Package video declares video.generate.v1: one film from a prompt, at a price that is known before it starts.
package video

import (
	"context"
	_ "embed"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/internal/field"
	"github.com/agentpay/agentpay/capabilities/internal/shelf"
	"github.com/agentpay/agentpay/ledger/money"
)

// ID is the capability's name in the catalogue.
const ID = "video.generate.v1"

// These hold unless the operator sets others.
const (
	DefaultTimeout     = 30 * time.Minute
	DefaultInFlightMax = 3
)

const videoBytesMax = 1 << 30

//go:embed input.schema.json
var inputSchema []byte

// Request is what to film. Duration is in seconds, and Size is empty for a model that lists none.
type Request struct {
	Model    string `json:"model"`
	Prompt   string `json:"prompt"`
	Duration int    `json:"duration"`
	Size     string `json:"size,omitzero"`
}

// Studio is an upstream that makes videos as jobs.
type Studio interface {
	// Start asks once, and returns the job's handle.
	Start(ctx context.Context, request Request) (handle string, err error)
	// Collect passes a finished job's video to save, with its cost if that is known. For any other it returns false.
	Collect(ctx context.Context, handle string, save capabilities.SaveFunc) (done bool, cost *money.Money, err error)
	// Cancel stops a job, where the upstream can.
	Cancel(ctx context.Context, handle string) error
}

// Price is a model's price, by the second or by the video, and the durations and sizes that it takes.
type Price struct {
	PerSecond *money.Money         `json:"per_second,omitempty"`
	PerVideo  *money.Money         `json:"per_video,omitempty"`
	Durations capabilities.Choices `json:"durations"`
	Sizes     capabilities.Choices `json:"sizes"`
}

// Published is how the list of models shows the price.
func (p Price) Published() any { return p }

// Provider is a named Studio and the models that it serves.
type Provider = capabilities.ModelProvider[Studio, Price]

type terms struct {
	Duration int               `json:"duration"`
	Size     string            `json:"size"`
	Bill     capabilities.Bill `json:"bill"`
}

type capability struct {
	models      shelf.Shelf[Studio, Price]
	inFlightMax int
}

// New returns the capability. Providers of the same model are tried in the order given.
func New(inFlightMax int, providers ...Provider) capabilities.Capability {
	return capability{shelf.New("video", providers), inFlightMax}
}

func (c capability) Describe() capabilities.Description {
	return c.models.Priced(capabilities.Description{
		ID: ID, Name: "Video Generation", Category: "video", InputSchema: inputSchema, OutputSchema: capabilities.MediaSchema,
		Description: "Generate a short video, clip or animation from a text prompt, and get its URL after a few minutes",
		DefaultHold: money.MustParse("0.20"),
		PriceDetail: capabilities.PriceDetail{Formula: "the model's price per second * duration, or its price per video, * its multipliers for duration and size"},
	})
}

func (c capability) Offer(input []byte) (capabilities.Offer, error) {
	request, err := parse(input)
	if err != nil {
		return capabilities.Offer{}, err
	}
	listed, err := c.models.Find(request.Model)
	if err != nil {
		return capabilities.Offer{}, err
	}
	quoted, err := listed.Price.quote(request)
	offer := capabilities.Fixed(quoted.Bill.Price(), capabilities.Plan{Terms: quoted, Timeout: listed.Timeout})
	offer.Providers, offer.InFlightMax = listed.Providers, c.inFlightMax
	return offer, err
}

func (p Price) quote(request Request) (quoted terms, err error) {
	asked := ""
	if request.Duration != 0 {
		asked = strconv.Itoa(request.Duration)
	}
	duration, err := p.Durations.Pick("duration", asked)
	if err != nil {
		return quoted, err
	}
	size, err := p.Sizes.Pick("size", request.Size)
	if err != nil {
		return quoted, err
	}
	quoted.Size = size.Value
	quoted.Duration, err = strconv.Atoi(duration.Value)
	if p.PerVideo != nil {
		quoted.Bill = capabilities.BillOf("video", 1, *p.PerVideo)
	} else {
		quoted.Bill = capabilities.BillOf("second", quoted.Duration, *p.PerSecond)
	}
	quoted.Bill.Multipliers = map[string]decimal.Decimal{"duration": duration.Multiplier, "size": size.Multiplier}
	return quoted, err
}

func (c capability) Run(ctx context.Context, job capabilities.Job) (outcome capabilities.Outcome, err error) {
	var quoted terms
	studio, err := c.models.Clients.Open(job, &quoted)
	if err != nil {
		return outcome, err
	}
	if job.Handle == "" {
		return outcome, start(ctx, studio, job, quoted)
	}
	var address string
	done, cost, err := studio.Collect(ctx, job.Handle, func(content io.Reader) (err error) {
		address, err = job.Media.Save(ctx, "video", content, videoBytesMax)
		return err
	})
	outcome.Bill, outcome.UpstreamCost = quoted.Bill, cost
	switch {
	case errors.Is(err, capabilities.ErrTooLarge):
		outcome.TooLarge, err = true, nil
	case err != nil:
	case done:
		outcome.Result, err = capabilities.EncodeMedia([]string{address})
	case job.Left <= 0:
		err = errors.Join(capabilities.ErrTimedOut, studio.Cancel(ctx, job.Handle))
	default:
		err = &capabilities.Pending{Handle: job.Handle}
	}
	return outcome, err
}

func start(ctx context.Context, studio Studio, job capabilities.Job, quoted terms) error {
	request, err := parse(job.Input)
	if err != nil {
		return err
	}
	request.Duration, request.Size = quoted.Duration, quoted.Size
	handle, err := studio.Start(ctx, request)
	if err != nil {
		return err
	}
	return &capabilities.Pending{Handle: handle}
}

func parse(input []byte) (request Request, err error) {
	if err = capabilities.Decode(input, &request); err == nil {
		err = field.Text("prompt", &request.Prompt)
	}
	return request, err
}

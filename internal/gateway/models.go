package gateway

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/chat"
	"github.com/agentpay/agentpay/capabilities/image"
	"github.com/agentpay/agentpay/capabilities/video"
	"github.com/agentpay/agentpay/internal/config"
	"github.com/agentpay/agentpay/ledger/money"
)

// usualImageSize is sent for a model that lists no sizes, because an upstream's own default cannot be priced.
const usualImageSize = "1024x1024"

var (
	multiplierMax = money.MustParse("1000")
	anyValue      = regexp.MustCompile(`^[\w:.-]{1,40}$`)
	// strayBrace finds a placeholder that is misspelt, or that YAML took for a section because it had no quotes.
	strayBrace   = regexp.MustCompile(`"[^"]*\{\w+\}|\{"\w+":null\}`)
	placeholders = regexp.MustCompile(`\{(duration|seconds|size|aspect_ratio|resolution)\}`)
	wholeSeconds = regexp.MustCompile(`^[1-9][0-9]{0,2}$`)
	dimensions   = regexp.MustCompile(`^[1-9][0-9]{1,4}x[1-9][0-9]{1,4}$`)
)

// models are one provider's, by kind, at the prices that callers pay.
type models struct {
	chat   []capabilities.PricedModel[chat.Price]
	images []capabilities.PricedModel[image.Price]
	videos []capabilities.PricedModel[video.Price]
	// inputs are the operator's own fields for each video model.
	inputs map[string]map[string]any
}

// modelsOf reads a provider's models. The first of the kinds is the default.
func (p pricing) modelsOf(provider config.Provider, kinds ...string) (read models, err error) {
	if len(provider.Models) == 0 {
		return read, provider.Errorf("needs models, each with an id and its prices, or a models_file from `agentpay models import`")
	}
	read.inputs = map[string]map[string]any{}
	seen := map[string]bool{}
	for _, model := range provider.Models {
		id, kind := model.ID.Value, cmp.Or(model.Kind.Value, kinds[0])
		switch {
		case id == "":
			err = model.Errorf("needs an id: the model's name at the provider")
		case seen[kind+id]:
			err = model.ID.Errorf("%q is listed twice for this provider: keep one", id)
		case !slices.Contains(kinds, kind):
			err = model.Kind.Errorf("must be %s for a provider of type %s", strings.Join(kinds, " or "), provider.Type.Value)
		case kind == "chat":
			read.chat, err = appendModel(read.chat, model, p.chatPrice)
		case kind == "image":
			read.images, err = appendModel(read.images, model, p.imagePrice)
		default:
			var input map[string]any
			_ = json.Unmarshal(model.Input.Value, &input) // It is an object, or empty.
			read.inputs[id] = input
			read.videos, err = appendModel(read.videos, model, p.videoPrice)
		}
		if seen[kind+id] = true; err != nil {
			return read, err
		}
	}
	return read, nil
}

func appendModel[Price any](
	list []capabilities.PricedModel[Price], model config.Model, priceOf func(config.Model) (Price, error),
) ([]capabilities.PricedModel[Price], error) {
	price, err := priceOf(model)
	return append(list, capabilities.PricedModel[Price]{ID: model.ID.Value, Price: price}), err
}

func idsOf[Price any](list []capabilities.PricedModel[Price]) (ids []string) {
	for _, model := range list {
		ids = append(ids, model.ID)
	}
	return ids
}

func (p pricing) chatPrice(model config.Model) (price chat.Price, err error) {
	if err := config.OnlyWith(model, "of kind chat", "id", "kind", "input_per_mtok", "cached_per_mtok", "output_per_mtok", "per_call"); err != nil {
		return price, err
	}
	byToken := model.InputPerMtok.IsSet() || model.CachedPerMtok.IsSet() || model.OutputPerMtok.IsSet()
	if model.PerCall.IsSet() && !byToken {
		listed, err := perUnit(model.PerCall)
		return chat.Price{PerCall: new(p.of(chat.ID, listed))}, err
	}
	if model.PerCall.IsSet() || !model.InputPerMtok.IsSet() || !model.OutputPerMtok.IsSet() {
		return price, model.Errorf("needs either input_per_mtok and output_per_mtok, or per_call alone; write 0 for free")
	}
	input, inputErr := perMtok(model.InputPerMtok)
	output, outputErr := perMtok(model.OutputPerMtok)
	cached := input
	if err = errors.Join(inputErr, outputErr); err == nil && model.CachedPerMtok.IsSet() {
		if cached, err = perMtok(model.CachedPerMtok); err == nil && input.Less(cached) {
			// Holds are computed at the input price, so a dearer cache would outrun them.
			err = model.CachedPerMtok.Errorf("is above input_per_mtok: a cached token cannot cost more than a fresh one")
		}
	}
	return chat.Price{InputPerMtok: p.of(chat.ID, input), CachedPerMtok: p.of(chat.ID, cached), OutputPerMtok: p.of(chat.ID, output)}, err
}

func (p pricing) imagePrice(model config.Model) (price image.Price, err error) {
	if !model.PerImage.IsSet() {
		return price, model.Errorf("needs per_image: the dollars for one image")
	}
	listed, priceErr := perUnit(model.PerImage)
	sizes, sizesErr := choices(model.Sizes, anyValue, "a size such as 1024x1024")
	qualities, qualitiesErr := choices(model.Qualities, anyValue, "a quality such as low")
	if len(sizes) == 0 {
		sizes = only(usualImageSize)
	}
	return image.Price{PerImage: p.of(image.ID, listed), Sizes: sizes, Qualities: qualities},
		cmp.Or(config.OnlyWith(model, "of kind image", "id", "kind", "per_image", "sizes", "qualities"), priceErr, sizesErr, qualitiesErr)
}

func (p pricing) videoPrice(model config.Model) (price video.Price, err error) {
	if model.PerSecond.IsSet() == model.PerVideo.IsSet() || len(model.Durations) == 0 {
		return price, model.Errorf("needs either per_second or per_video, and durations: the seconds that it can make, such as [5, 10]")
	}
	if fields := bytes.TrimPrefix(model.Input.Value, []byte("{")); strayBrace.Match(placeholders.ReplaceAll(fields, nil)) {
		return price, model.Input.Errorf(`may use only "{duration}", "{seconds}", "{size}", "{aspect_ratio}" and "{resolution}", each in quotes`)
	}
	setting, target := model.PerSecond, &price.PerSecond
	if model.PerVideo.IsSet() {
		setting, target = model.PerVideo, &price.PerVideo
	}
	listed, priceErr := perUnit(setting)
	durations, durationsErr := choices(model.Durations, wholeSeconds, "a whole number of seconds, in digits only")
	sizes, sizesErr := choices(model.Sizes, dimensions, "a size such as 1280x720")
	*target, price.Durations, price.Sizes = new(p.of(video.ID, listed)), durations, sizes
	return price, cmp.Or(config.OnlyWith(model, "of kind video", "id", "kind", "per_second", "per_video", "durations", "sizes", "input"),
		priceErr, durationsErr, sizesErr)
}

func choices(pairs config.Pairs, form *regexp.Regexp, example string) (read capabilities.Choices, err error) {
	for _, pair := range pairs {
		multiplier, err := money.Parse(cmp.Or(pair.Value.Value, "1"))
		switch {
		case !form.MatchString(pair.Name.Value):
			return nil, pair.Name.Errorf("must be %s", example)
		case strings.EqualFold(pair.Name.Value, "auto"):
			return nil, pair.Name.Errorf("cannot be priced beforehand: list the values that it would choose from")
		case err != nil || !multiplier.IsPositive() || multiplierMax.Less(multiplier):
			return nil, pair.Value.Errorf("must be what the price is multiplied by: above 0 and up to %s, such as 1.5", multiplierMax.Decimal())
		}
		read = append(read, capabilities.Choice{Value: pair.Name.Value, Multiplier: multiplier.Decimal()})
	}
	return read, nil
}

func only(value string) capabilities.Choices {
	return capabilities.Choices{{Value: value, Multiplier: decimal.NewFromInt(1)}}
}

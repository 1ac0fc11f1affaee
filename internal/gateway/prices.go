package gateway

import (
	"errors"
	"slices"

	"github.com/agentpay/agentpay/capabilities/chat"
	"github.com/agentpay/agentpay/internal/config"
	"github.com/agentpay/agentpay/ledger/money"
)

// A price outside these bounds is almost surely in the wrong unit. Zero is allowed, and means free.
var (
	perMtokMin = money.MustParse("0.001")
	perMtokMax = money.MustParse("1000")
	perCallMax = money.MustParse("100")
)

func chatModels(provider config.Provider) ([]chat.Model, error) {
	if len(provider.Models) == 0 {
		return nil, provider.Errorf("needs models, each with an id and its prices")
	}
	var models []chat.Model
	for _, model := range provider.Models {
		switch {
		case !model.ID.IsSet():
			return nil, model.Errorf("needs an id: the model's name at the provider")
		case slices.ContainsFunc(models, func(earlier chat.Model) bool { return earlier.ID == model.ID.Value }):
			return nil, model.ID.Errorf("%q is listed twice for this provider: keep one", model.ID.Value)
		case model.Kind.IsSet() && model.Kind.Value != "chat":
			return nil, model.Kind.Errorf("must be chat")
		}
		price, err := chatPrice(model)
		if err != nil {
			return nil, err
		}
		models = append(models, chat.Model{ID: model.ID.Value, Price: price})
	}
	return models, nil
}

func chatPrice(model config.Model) (chat.Price, error) {
	byToken := model.InputPerMtok.IsSet() || model.CachedPerMtok.IsSet() || model.OutputPerMtok.IsSet()
	if model.PerCall.IsSet() && !byToken {
		price, err := perCall(model.PerCall)
		return chat.Price{PerCall: &price}, err
	}
	if model.PerCall.IsSet() || !model.InputPerMtok.IsSet() || !model.OutputPerMtok.IsSet() {
		return chat.Price{}, model.Errorf("needs either input_per_mtok and output_per_mtok, or per_call alone; write 0 for free")
	}
	input, inputErr := perMtok(model.InputPerMtok)
	output, outputErr := perMtok(model.OutputPerMtok)
	price := chat.Price{InputPerMtok: input, CachedPerMtok: input, OutputPerMtok: output}
	if err := errors.Join(inputErr, outputErr); err != nil || !model.CachedPerMtok.IsSet() {
		return price, err
	}
	cached, err := perMtok(model.CachedPerMtok)
	if err == nil && input.Less(cached) {
		// Holds are computed at the input price, so a dearer cache would outrun them.
		err = model.CachedPerMtok.Errorf("is above input_per_mtok: a cached token cannot cost more than a fresh one")
	}
	price.CachedPerMtok = cached
	return price, err
}

func perMtok(setting config.Text) (money.Money, error) {
	price, err := money.Parse(setting.Value)
	if err != nil || price.IsPositive() && price.Less(perMtokMin) || perMtokMax.Less(price) {
		return price, setting.Errorf("%.40q is not a plausible price: write dollars per million tokens as plain digits, "+
			"0 or from %s to %s (a price per token is a million times too small)", setting.Value, perMtokMin.Decimal(), perMtokMax.Decimal())
	}
	return price, nil
}

func perCall(setting config.Text) (money.Money, error) {
	price, err := amount(setting)
	if err == nil && perCallMax.Less(price) {
		err = setting.Errorf("%q is not a plausible price: write dollars for one call, up to %s", setting.Value, perCallMax.Decimal())
	}
	return price, err
}

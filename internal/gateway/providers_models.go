package gateway

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/chat"
	"github.com/agentpay/agentpay/capabilities/image"
	"github.com/agentpay/agentpay/capabilities/video"
	"github.com/agentpay/agentpay/internal/config"
	"github.com/agentpay/agentpay/providers/fal"
	"github.com/agentpay/agentpay/providers/openai"
	"github.com/agentpay/agentpay/providers/openrouter"
)

const (
	openAIHost = "api.openai.com"
	// openAIQuality is sent for a model that lists no qualities, because OpenAI's default of auto cannot be priced.
	openAIQuality = "medium"
	modelsListed  = keyAccepted + ", and lists the models"
)

var falModel = regexp.MustCompile(`^[\w-]+(/[\w-][\w.-]*)+$`)

func shelve[Client, Price any](
	list *[]capabilities.ModelProvider[Client, Price], provider config.Provider, client Client, models []capabilities.PricedModel[Price], timeout time.Duration,
) {
	if len(models) > 0 {
		*list = append(*list, capabilities.ModelProvider[Client, Price]{
			Name: provider.Name.Value, Client: client, Models: models, Timeout: cmp.Or(time.Duration(provider.TimeoutSec)*time.Second, timeout),
		})
	}
}

func (p *providers) openAIClient(server server) openai.Client {
	return openai.Client{HTTP: server.HTTP, BaseURL: server.BaseURL, APIKey: server.APIKey, Guarded: p.policy.Guarded()}
}

func (p *providers) addOpenAI(provider config.Provider) error {
	server, err := p.serverOf(provider, "")
	if err != nil {
		return err
	}
	client, hosted := p.openAIClient(server), server.BaseURL.Hostname() == openAIHost
	switch provider.MaxTokensField.Value {
	case "":
		client.UseMaxCompletionTokens = hosted
	case "max_completion_tokens":
		client.UseMaxCompletionTokens = true
	case "max_tokens":
	default:
		return provider.MaxTokensField.Errorf("must be max_tokens or max_completion_tokens")
	}
	models, err := p.prices.modelsOf(provider, "chat", "image")
	for i := range models.images {
		if price := &models.images[i].Price; hosted && len(price.Qualities) == 0 {
			price.Qualities = only(openAIQuality)
		}
	}
	shelve[chat.Completer](&p.chat, provider, client, models.chat, chat.DefaultTimeout)
	shelve[image.Painter](&p.image, provider, client, models.images, chat.DefaultTimeout)
	p.addProbe(provider, modelsListed, func(ctx context.Context) error {
		return client.Probe(ctx, slices.Concat(idsOf(models.chat), idsOf(models.images)))
	})
	return err
}

func (p *providers) addOpenRouter(provider config.Provider) error {
	server, serverErr := p.serverOf(provider, openrouter.DefaultBaseURL)
	models, err := p.prices.modelsOf(provider, "chat", "image", "video")
	client := p.openAIClient(server)
	client.ImagePath = openrouter.ImagePath
	studio := openrouter.Client{HTTP: server.HTTP, BaseURL: server.BaseURL, APIKey: server.APIKey, Guarded: client.Guarded, Inputs: models.inputs}
	shelve[chat.Completer](&p.chat, provider, client, models.chat, chat.DefaultTimeout)
	shelve[image.Painter](&p.image, provider, client, models.images, chat.DefaultTimeout)
	shelve[video.Studio](&p.video, provider, studio, models.videos, video.DefaultTimeout)
	p.addProbe(provider, modelsListed+" with their durations and sizes", func(ctx context.Context) error {
		return studio.Probe(ctx, idsOf(models.chat), idsOf(models.images), models.videos)
	})
	return cmp.Or(serverErr, err)
}

func (p *providers) addFal(provider config.Provider) error {
	server, serverErr := p.serverOf(provider, fal.DefaultBaseURL)
	models, err := p.prices.modelsOf(provider, "video")
	for _, model := range provider.Models {
		if err == nil && !falModel.MatchString(model.ID.Value) {
			err = model.ID.Errorf("must be fal's id for the model, such as fal-ai/veo3.1/fast")
		}
	}
	studio := fal.Client{HTTP: server.HTTP, BaseURL: server.BaseURL, APIKey: server.APIKey, Guarded: p.policy.Guarded(), Inputs: models.inputs}
	shelve[video.Studio](&p.video, provider, studio, models.videos, video.DefaultTimeout)
	p.addProbe(provider, keyAccepted+"; fal has no free check of a model's input", func(ctx context.Context) error {
		return studio.Probe(ctx, models.videos[0].ID)
	})
	return cmp.Or(serverErr, err)
}

package pricelist

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/agentpay/agentpay/internal/egress"
	"github.com/agentpay/agentpay/providers/openrouter"
)

const (
	listBytesMax    = 32 << 20
	downloadTimeMax = 2 * time.Minute
)

var published = map[string]string{
	"openrouter": openrouter.DefaultBaseURL + "/models",
	"litellm":    "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json",
}

// Load returns the text of a source: "openrouter", "litellm", a URL or a file.
func Load(ctx context.Context, source string, offline bool) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeMax)
	defer cancel()
	content, err := open(ctx, cmp.Or(published[source], source), offline)
	if err != nil {
		return nil, fmt.Errorf("%w (the source is openrouter, litellm, a URL or a file)", err)
	}
	defer func() { _ = content.Close() }()
	text, err := io.ReadAll(io.LimitReader(content, listBytesMax+1))
	if err == nil && len(text) > listBytesMax {
		err = fmt.Errorf("it is over %d MiB: is it a price list?", listBytesMax>>20)
	}
	return text, err
}

func open(ctx context.Context, source string, offline bool) (io.ReadCloser, error) {
	if !strings.HasPrefix(source, "http://") && !strings.HasPrefix(source, "https://") {
		return os.Open(source)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil {
		return nil, err
	}
	client := egress.Policy{Offline: offline}.Trusted()
	client.CheckRedirect = nil // No key is sent, so a redirect can do no harm.
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("the server answered HTTP %d", response.StatusCode)
	}
	return response.Body, nil
}

package capabilities

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/agentpay/agentpay/internal/refusal"
)

// Unavailable reports trouble that is the operator's: a provider that is down, refuses our key or sends nothing.
// The cause is logged and never shown, since it may describe the operator's account.
func Unavailable(cause error) error {
	return refusal.New(refusal.ProviderUnavailable,
		"no provider could serve the call, and nothing was charged: try again later with a new Idempotency-Key").Because(cause)
}

// Open begins a Run: it reads the job's terms into terms, and picks the job's provider from those configured.
func Open[Provider any](job Job, terms any, providers map[string]Provider) (Provider, error) {
	provider, configured := providers[job.Provider]
	if !configured {
		return provider, Unavailable(fmt.Errorf("provider %s is no longer configured", job.Provider))
	}
	if err := json.Unmarshal(job.Terms, terms); err != nil {
		return provider, fmt.Errorf("read the call's terms: %w", err)
	}
	return provider, nil
}

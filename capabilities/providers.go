package capabilities

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentpay/agentpay/internal/refusal"
)

// Named is a provider with the operator's name for it.
type Named[Provider any] struct {
	Name     string
	Provider Provider
	// StartsJobs marks one that bills for work as soon as it is asked, so that a call on it is never run twice.
	StartsJobs bool
}

// Providers are those of one capability, in the order that they are tried.
type Providers[Provider any] []Named[Provider]

// Names lists the providers.
func (p Providers[Provider]) Names() (names []string) {
	for _, named := range p {
		names = append(names, named.Name)
	}
	return names
}

// Repeatable reports whether a call on any of them may be run again after a crash.
func (p Providers[Provider]) Repeatable() bool {
	return !slices.ContainsFunc(p, func(named Named[Provider]) bool { return named.StartsJobs })
}

// Open begins a Run: it reads the job's terms into terms, and picks the job's provider.
func (p Providers[Provider]) Open(job Job, terms any) (provider Provider, err error) {
	at := slices.IndexFunc(p, func(named Named[Provider]) bool { return named.Name == job.Provider })
	if at < 0 {
		return provider, Unavailable(fmt.Errorf("provider %s is no longer configured", job.Provider))
	}
	if err := json.Unmarshal(job.Terms, terms); err != nil {
		return provider, fmt.Errorf("read the call's terms: %w", err)
	}
	return p[at].Provider, nil
}

// Decode reads an input that has passed its schema over the defaults in into.
func Decode(input []byte, into any) error {
	if err := json.Unmarshal(input, into); err != nil {
		return refusal.Invalid("input", "does not fit the input schema: %v", err)
	}
	return nil
}

// Encode writes a result. The gateway replaces any broken UTF-8 in it.
func Encode(result any) ([]byte, error) {
	return json.Marshal(result, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

package threat

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/agentpay/agentpay/internal/clip"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/x402"
)

const (
	optionsMax                   = 5
	paymentRequired, serverError = 402, 500
	// quotedRunesMax bounds any text that a result repeats from a stranger's server.
	quotedRunesMax = 200
	solanaUSDC     = "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v"
)

var (
	solanaNames = map[string]bool{"solana": true, "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp": true}
	urlArgument = argument{
		name: "url", code: refusal.InvalidURL, rules: `"type":"string","maxLength":2048`, expected: "an https URL on a public address", example: "https://api.example.com/paid",
	}
)

var endpointTool = tool{
	name: "check_x402_endpoint", title: "x402 Endpoint Check", provider: onLookups, output: schemaOf[endpointResult](),
	description: "Inspect an x402 endpoint before paying it: its payee's sanctions and age, its network and asset, TLS and domain age",
	arguments:   []argument{urlArgument},
	read: reading(func(input struct {
		URL string `json:"url"`
	}) (question, error) {
		address, err := httpsURL(urlArgument, input.URL)
		return question{ask: func(ctx context.Context, q *inquiry) (answer, error) { return q.endpoint(ctx, address) }}, err
	}),
}

type endpointResult struct {
	URL        string `json:"url"`
	Reachable  bool   `json:"reachable_over_https"`
	HTTPStatus *int   `json:"http_status"`
	X402       struct {
		Found   bool            `json:"payment_request_found"`
		Version *int            `json:"x402_version"`
		Options []paymentOption `json:"options"`
	} `json:"x402"`
	Domain        *string `json:"domain"`
	DomainAgeDays *int    `json:"domain_age_days"`
	Findings
}

type paymentOption struct {
	Network      string `json:"network"`
	Asset        string `json:"asset"`
	PayTo        string `json:"pay_to"`
	Amount       string `json:"amount"`
	KnownNetwork bool   `json:"known_network"`
	KnownUSDC    bool   `json:"known_usdc"`
	Sanctioned   *bool  `json:"pay_to_sanctioned"`
	AgeDays      *int   `json:"pay_to_age_days"`
}

// visit makes one GET. Its only error is the refusal of an address that may not be reached.
func (q *inquiry) visit(ctx context.Context, into *Findings, label, address string) (page Page, _ error) {
	err := q.consult(ctx, into, source{label: label, patience: 1}, func(ctx context.Context) (_ time.Time, err error) {
		if page, err = q.Web.Get(ctx, address); page.Status >= serverError {
			err = errors.New("the server failed")
		}
		return time.Time{}, err
	})
	if errors.Is(err, ErrNotPublic) {
		return page, urlArgument.invalid("leads to an address that is not public, or that this gateway may not reach")
	}
	if errors.Is(err, ErrTLS) {
		into.find(tlsFailed)
	}
	return page, nil
}

func (q *inquiry) endpoint(ctx context.Context, address *url.URL) (*endpointResult, error) {
	result := &endpointResult{URL: address.String()}
	var domain *domainAge
	var err error
	Together(func() { domain = q.domainAge(ctx, address.Hostname()) }, func() {
		var page Page
		if page, err = q.visit(ctx, &result.Findings, "x402 endpoint", result.URL); page.Status != 0 {
			result.Reachable, result.HTTPStatus = true, &page.Status
			q.weighOptions(ctx, result, page)
		}
	})
	result.Domain, result.DomainAgeDays = domain.Domain, domain.AgeDays
	result.merge(domain.Findings)
	return result, err
}

// weighOptions reads both the header and the body, since clients of the two versions would pay different ones.
func (q *inquiry) weighOptions(ctx context.Context, result *endpointResult, page Page) {
	header, _ := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(page.PaymentRequired)) // Then it is no JSON.
	if page.Status != paymentRequired {
		page.Body = nil
	}
	seen := map[paymentOption]bool{}
	for _, text := range [][]byte{header, page.Body} {
		var request struct {
			Version int `json:"x402Version"`
			// A map, because a struct would match names in any case, and a payer's client does not.
			Accepts []map[string]any `json:"accepts"`
		}
		_ = json.Unmarshal(text, &request) // What cannot be read offers nothing.
		for _, offered := range request.Accepts {
			field := func(name string) string { text, _ := offered[name].(string); return quoted(text) }
			option := paymentOption{Network: field("network"), Asset: field("asset"), PayTo: field("payTo"), Amount: cmp.Or(field("amount"), field("maxAmountRequired"))}
			same := option
			if network, known := x402.FindNetwork(option.Network); known {
				same.Network = network.Name
			}
			if !seen[same] {
				seen[same], result.X402.Options = true, append(result.X402.Options, option)
			}
			result.X402.Found, result.X402.Version = true, cmp.Or(result.X402.Version, orNil(request.Version))
		}
	}
	if !result.X402.Found {
		result.find(noPaymentRequest)
	} else if len(result.X402.Options) > optionsMax {
		result.X402.Options = result.X402.Options[:optionsMax]
		result.find(optionsUnchecked)
	}
	found, parts := make([]Findings, len(result.X402.Options)), []func(){}
	for i := range found {
		parts = append(parts, func() { found[i] = q.weighOption(ctx, &result.X402.Options[i]) })
	}
	Together(parts...)
	result.merge(found...)
}

func (q *inquiry) weighOption(ctx context.Context, option *paymentOption) (found Findings) {
	network, isEVM := x402.FindNetwork(option.Network)
	option.KnownNetwork = isEVM || solanaNames[option.Network]
	option.KnownUSDC = isEVM && strings.EqualFold(option.Asset, network.Token.Address.Hex()) || solanaNames[option.Network] && option.Asset == solanaUSDC
	if !option.KnownNetwork {
		found.find(unknownNetwork)
	} else if !option.KnownUSDC {
		found.find(unknownAsset)
	}
	screened, err := q.sanctions(ctx, option.PayTo)
	if found.merge(screened.Findings); err == nil {
		option.Sanctioned = &screened.Listed
	}
	payee := AddressKey(option.PayTo)
	if refusal.Is(err, refusal.InvalidAddress) || isEVM && !evmAddress.MatchString(payee) {
		found.find(optionsUnchecked)
	} else if isEVM {
		age, _ := q.walletAge(ctx, payee, network.Name) // Its failure is among its checks.
		option.AgeDays = age.AgeDays
		found.merge(age.Findings)
	}
	return found
}

func quoted(text string) string { return clip.Runes(text, quotedRunesMax) }

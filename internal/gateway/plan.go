package gateway

import (
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"gocloud.dev/blob"

	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/app/payment"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/chat"
	"github.com/agentpay/agentpay/internal/config"
	"github.com/agentpay/agentpay/internal/egress"
	"github.com/agentpay/agentpay/internal/telemetry"
	"github.com/agentpay/agentpay/ledger/money"
)

const secretKeyBytesMin = 32

// plan is the settings, understood. Making it touches no store and no network, so a mistake stops the start at once.
type plan struct {
	log       *slog.Logger
	collector *telemetry.Collector
	proxies   []*net.IPNet
	limits    invocation.Limits
	egress    egress.Policy
	keyless   bool
	providers providers
	threats   threats
	catalog   *capabilities.Catalog
	bucket    func() (*blob.Bucket, error)
	// rail is nil, and payable empty, if the gateway takes no USDC.
	rail         *payment.Rail
	payable      []string
	sellsCredits bool
	// assistant is nil if there is none.
	assistant *chat.Assistant
}

func newPlan(options Options) (p plan, err error) {
	settings := options.Settings
	if err := checkAddresses(settings, options.Offline); err != nil {
		return p, err
	}
	if key := settings.SecretKey; key.IsSet() && len(key.Value) < secretKeyBytesMin {
		return p, key.Errorf("must have at least %d random characters: `openssl rand -hex 32` makes one", secretKeyBytesMin)
	}
	if p.log, err = newLog(options); err != nil {
		return p, err
	}
	if p.proxies, err = parseEach(settings.TrustedProxies, parseProxy); err != nil {
		return p, err
	}
	if p.limits, err = limitsOf(settings.Limits); err != nil {
		return p, err
	}
	if p.keyless, err = isOn(settings.Keyless, true); err != nil {
		return p, err
	}
	policy := egress.Policy{Offline: options.Offline, Resolver: options.Resolver, Roots: options.Roots}
	if policy.Allow, err = parseEach(settings.Egress.Allow, egress.ParseRule); err != nil {
		return p, err
	}
	if policy.Deny, err = parseEach(settings.Egress.Deny, egress.ParseRule); err != nil {
		return p, err
	}
	p.egress = policy
	if p.collector, err = newCollector(settings.Tracing, policy); err != nil {
		return p, err
	}
	if p.providers, err = newProviders(settings, policy); err != nil {
		return p, err
	}
	if host, _, _ := net.SplitHostPort(settings.Listen.Value); p.providers.makeMedia() && !settings.PublicURL.IsSet() && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return p, settings.Listen.Errorf("is every address, so the links to images and videos would name none: set public_url")
	}
	if p.bucket, err = newBucket(settings.Media, options.DataDir, policy); err != nil {
		return p, err
	}
	if p.threats, err = newThreats(settings.Threat, policy); err != nil {
		return p, err
	}
	if p.assistant, err = newAssistant(settings.AssistantModel, p.providers.chat); err != nil {
		return p, err
	}
	p.threats.assessor.Assistant = p.assistant
	if p.catalog, err = newCatalog(settings, p.providers, p.threats, options.Decorate); err != nil || !settings.X402.Written() {
		return p, err
	}
	if p.rail, err = newRail(settings.X402, policy); err != nil {
		return p, err
	}
	if p.sellsCredits, err = isOn(settings.X402.Credits, false); err != nil {
		return p, err
	}
	p.assessOnRail(settings.X402)
	p.payable, err = payableByX402(settings.X402.Capabilities, p.catalog)
	return p, err
}

func checkAddresses(settings config.Settings, offline bool) error {
	if err := checkListen(settings.Listen); err != nil {
		return err
	}
	if err := checkListen(settings.MetricsListen); err != nil && settings.MetricsListen.IsSet() {
		return err
	}
	if settings.PublicURL.IsSet() {
		if _, err := webAddress(settings.PublicURL); err != nil {
			return err
		}
	}
	if !offline {
		return nil
	}
	// A URL that does not parse is reported when its store is opened.
	if parsed, err := pgconn.ParseConfig(settings.DatabaseURL.Value); settings.DatabaseURL.IsSet() && err == nil {
		for _, server := range append(parsed.Fallbacks, &pgconn.FallbackConfig{Host: parsed.Host}) {
			if !strings.HasPrefix(server.Host, "/") && !egress.IsLoopback(server.Host) {
				return settings.DatabaseURL.Errorf("is not on loopback, and --offline reaches nothing else")
			}
		}
	}
	if parsed, err := url.Parse(settings.RedisURL.Value); err == nil && parsed.Hostname() != "" && !egress.IsLoopback(parsed.Hostname()) {
		return settings.RedisURL.Errorf("is not on loopback, and --offline reaches nothing else")
	}
	return nil
}

func checkListen(address config.Text) error {
	_, port, err := net.SplitHostPort(address.Value)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return address.Errorf("%q is not an address to listen on: write host:port, such as 127.0.0.1:8402", address.Value)
	}
	return nil
}

func webAddress(setting config.Text) (*url.URL, error) {
	address, err := url.Parse(setting.Value)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, setting.Errorf("must be a URL that begins with http:// or https://")
	}
	return address, nil
}

func limitsOf(limits config.Limits) (invocation.Limits, error) {
	// An index entry holds about 2,700 bytes.
	const idempotencyKeyBytesMax = 2000
	if limits.IdempotencyKeyBytes > idempotencyKeyBytesMax {
		return invocation.Limits{}, limits.Errorf("has an idempotency_key_bytes above %d, which is all that can be indexed", idempotencyKeyBytesMax)
	}
	dailyLoss, err := amount(limits.DailyLoss)
	return invocation.Limits{
		IdempotencyKeyBytes:     limits.IdempotencyKeyBytes,
		UnfinishedCalls:         limits.UnfinishedCalls,
		QueuedInputBytes:        int64(limits.QueuedInputBytes),
		UnchargedCallsPerMinute: limits.UnchargedCallsPerMinute,
		DailyLoss:               dailyLoss,
	}, err
}

func amount(setting config.Text) (money.Money, error) {
	parsed, err := money.Parse(setting.Value)
	if err != nil {
		return parsed, setting.Errorf("%w", err)
	}
	return parsed, nil
}

func parseProxy(text string) (*net.IPNet, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		text = netip.PrefixFrom(address, address.BitLen()).String()
	}
	_, network, err := net.ParseCIDR(text)
	return network, err
}

func parseEach[Value any](settings []config.Text, parse func(string) (Value, error)) ([]Value, error) {
	values := make([]Value, len(settings))
	for i, setting := range settings {
		var err error
		if values[i], err = parse(setting.Value); err != nil {
			return nil, setting.Errorf("is not valid: %w", err)
		}
	}
	return values, nil
}

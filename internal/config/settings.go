// Package config reads the settings file and the environment. It checks their form; what a value means is for
// the part that uses it, which can still name the line through Text.
package config

import (
	"fmt"
	"strings"
)

// Settings is the whole file. docs/settings.md describes each field.
type Settings struct {
	Listen           Text                  `yaml:"listen"`
	PublicURL        Text                  `yaml:"public_url"`
	DatabaseURL      Text                  `yaml:"database_url"`
	RedisURL         Text                  `yaml:"redis_url"`
	LogLevel         Text                  `yaml:"log_level"`
	ShutdownGraceSec int                   `yaml:"shutdown_grace_sec"`
	TrustedProxies   []Text                `yaml:"trusted_proxies"`
	Egress           Egress                `yaml:"egress"`
	Limits           Limits                `yaml:"limits"`
	Providers        []Provider            `yaml:"providers"`
	Capabilities     map[string]Capability `yaml:"capabilities"`
	X402             X402                  `yaml:"x402"`
}

// X402 says how the gateway is paid in USDC.
type X402 struct {
	Place
	Network              Text   `yaml:"network"`
	PayTo                Text   `yaml:"pay_to"`
	RPCURL               Text   `yaml:"rpc_url"`
	FacilitatorURL       Text   `yaml:"facilitator_url"`
	FacilitatorKeyID     Text   `yaml:"facilitator_key_id"`
	FacilitatorKeySecret Text   `yaml:"facilitator_key_secret"`
	Confirmations        int    `yaml:"confirmations"`
	LogRangeBlocks       int    `yaml:"log_range_blocks"`
	Asset                Text   `yaml:"asset"`
	TokenName            Text   `yaml:"token_name"`
	TokenVersion         Text   `yaml:"token_version"`
	V2                   Text   `yaml:"v2"`
	MaxTimeoutSec        int    `yaml:"max_timeout_sec"`
	DepositOrderSec      int    `yaml:"deposit_order_sec"`
	Capabilities         []Text `yaml:"capabilities"`
	DailyLoss            Text   `yaml:"daily_loss"`
}

// Egress adjusts which destinations callers' URLs may reach.
type Egress struct {
	Allow []Text `yaml:"allow"`
	Deny  []Text `yaml:"deny"`
}

// Limits bound requests and accounts.
type Limits struct {
	Place
	BodyBytes               int  `yaml:"body_bytes"`
	ChatBodyBytes           int  `yaml:"chat_body_bytes"`
	JSONDepth               int  `yaml:"json_depth"`
	IdempotencyKeyBytes     int  `yaml:"idempotency_key_bytes"`
	UnfinishedCalls         int  `yaml:"unfinished_calls"`
	QueuedInputBytes        int  `yaml:"queued_input_bytes"`
	UnchargedCallsPerMinute int  `yaml:"uncharged_calls_per_minute"`
	DailyLoss               Text `yaml:"daily_loss"`
}

// Provider is one upstream service.
type Provider struct {
	Place
	Name           Text    `yaml:"name"`
	Type           Text    `yaml:"type"`
	BaseURL        Text    `yaml:"base_url"`
	APIKey         Text    `yaml:"api_key"`
	MaxConcurrency int     `yaml:"max_concurrency"`
	TimeoutSec     int     `yaml:"timeout_sec"`
	MaxTokensField Text    `yaml:"max_tokens_field"`
	Models         []Model `yaml:"models"`
}

// Model is one model of a provider, with the price that callers pay.
type Model struct {
	Place
	ID            Text `yaml:"id"`
	Kind          Text `yaml:"kind"`
	InputPerMtok  Text `yaml:"input_per_mtok"`
	CachedPerMtok Text `yaml:"cached_per_mtok"`
	OutputPerMtok Text `yaml:"output_per_mtok"`
	PerCall       Text `yaml:"per_call"`
}

// Capability is the operator's say over one capability.
type Capability struct {
	Place
	Price    Text `yaml:"price"`
	Withheld Text `yaml:"withheld"`
}

// Defaults are the settings of a gateway with nothing configured.
func Defaults() Settings {
	return Settings{
		Listen:           Text{Value: "127.0.0.1:8402"},
		LogLevel:         Text{Value: "info"},
		ShutdownGraceSec: 30,
		Limits: Limits{
			BodyBytes:               1 << 20,
			ChatBodyBytes:           8 << 20,
			JSONDepth:               64,
			IdempotencyKeyBytes:     255,
			UnfinishedCalls:         10_000,
			QueuedInputBytes:        256 << 20,
			UnchargedCallsPerMinute: 1200,
			DailyLoss:               Text{Value: "10"},
		},
		X402: X402{LogRangeBlocks: 500, V2: Text{Value: "true"}, MaxTimeoutSec: 420, DepositOrderSec: 60, DailyLoss: Text{Value: "5"}},
	}
}

// Place is where a value was written: a file and line, or a variable, and the setting's name.
type Place struct{ source, setting string }

// Written reports whether the settings have this section at all.
func (p Place) Written() bool { return p.setting != "" }

// Errorf reports a fault at this place. The problem continues a sentence that begins with the setting's name.
func (p Place) Errorf(problem string, args ...any) error {
	return fmt.Errorf("%s "+problem, append([]any{strings.TrimPrefix(p.source+": "+p.setting, ": ")}, args...)...)
}

// Text is a scalar exactly as written, so that an amount never passes through a float.
type Text struct {
	Place
	Value string
}

// IsSet reports whether the value was given and is not empty.
func (t Text) IsSet() bool { return t.Value != "" }

// Flag is a value from the command line, whose faults are reported under the flag's name.
func Flag(name, value string) Text { return Text{Place{setting: name}, value} }

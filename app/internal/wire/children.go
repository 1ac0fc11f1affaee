package wire

import (
	"context"
	"slices"
	"time"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/ledger/money"
)

// MintSchema is the schema of a Mint.
const MintSchema = `{
	"type": "object",
	"additionalProperties": false,
	"required": ["name", "budget", "expires_in"],
	"properties": {
		"name": {"type": "string", "description": "What the key is for, such as the name of a run."},
		"budget": {"type": "string", "description": "The most that it and its own children may ever spend: dollars in quotes, such as \"0.50\"."},
		"expires_in": {"type": "integer", "minimum": 1, "maximum": 31622400, "description": "Seconds until it stops working, up to a year."},
		"capabilities": {"type": "array", "items": {"type": "string"}, "description": "Some of this key's capabilities. Leave it out for all."},
		"delegate": {"type": "boolean", "default": true, "description": "Whether it may make children of its own."}
	}
}`

// Mint asks for a child key.
type Mint struct {
	Name         string   `json:"name"`
	Budget       string   `json:"budget"`
	ExpiresIn    int64    `json:"expires_in"`
	Capabilities []string `json:"capabilities"`
	Delegate     *bool    `json:"delegate"`
}

// Child is a key as the keys above it see it.
type Child struct {
	ID          string            `json:"id"`
	Name        string            `json:"name"`
	Fingerprint string            `json:"fingerprint"`
	Status      account.KeyStatus `json:"status"`
	ParentID    string            `json:"parent_id"`
	Budget      *money.Money      `json:"budget,omitempty"`
	// Spent is its open holds and charges, and those of the keys below it.
	Spent        money.Money `json:"spent"`
	Capabilities []string    `json:"capabilities"`
	Delegate     bool        `json:"delegate"`
	CreatedAt    int64       `json:"created_at"`
	ExpiresAt    int64       `json:"expires_at,omitzero"`
	Secret       string      `json:"secret,omitzero"`
}

func unix(moment *time.Time) int64 {
	if moment == nil {
		return 0
	}
	return moment.Unix()
}

func (s Site) allowed(key account.Key) []string {
	return slices.DeleteFunc(s.Catalog.For(key.AccountID).IDs(), func(id string) bool { return !key.Allows(id) })
}

func (s Site) child(key account.Key, spent money.Money) Child {
	return Child{
		ID: key.ID, Name: key.Name, Fingerprint: key.Fingerprint, Status: key.Status, ParentID: key.ParentID, Budget: key.LifetimeLimit, Spent: spent,
		Capabilities: s.allowed(key), Delegate: key.Delegate, CreatedAt: key.CreatedAt.Unix(), ExpiresAt: unix(key.ExpiresAt),
	}
}

// Mint makes a child. Its secret is shown only to this request and to a repeat of it.
func (s Site) Mint(ctx context.Context, parent account.Key, asked Mint, once account.Once) (Child, error) {
	budget, err := ParseAmount("budget", asked.Budget)
	if err != nil {
		return Child{}, err
	}
	if once.IdempotencyKey != "" {
		if err := s.Invocations.CheckIdempotencyKey(once.IdempotencyKey); err != nil {
			return Child{}, err
		}
	}
	issued, err := s.Accounts.Mint(ctx, parent.Caller(), account.Child{
		Name: asked.Name, Budget: *budget, Life: time.Duration(asked.ExpiresIn) * time.Second,
		Capabilities: asked.Capabilities, Delegate: asked.Delegate == nil || *asked.Delegate, Once: once,
	})
	if err != nil {
		return Child{}, err
	}
	// A child that is given again may have spent something. Its secret matters more than that figure.
	spent, _ := s.Invocations.Spent(ctx, issued.ID)
	shown := s.child(issued.Within([]account.Key{parent}, issued.CreatedAt), spent[issued.ID].Total)
	shown.Secret = issued.Secret
	return shown, nil
}

// Children returns a page of a key's children, and how many it has.
func (s Site) Children(ctx context.Context, parent account.Key, offset, limit int) (shown []Child, total int64, err error) {
	children, total, err := s.Accounts.Children(ctx, parent, offset, limit)
	if err != nil {
		return nil, 0, err
	}
	var keyIDs []string
	for _, each := range children {
		keyIDs = append(keyIDs, each.ID)
	}
	spent, err := s.Invocations.Spent(ctx, keyIDs...)
	for _, each := range children {
		shown = append(shown, s.child(each, spent[each.ID].Total))
	}
	return shown, total, err
}

// Descendant returns a key below another.
func (s Site) Descendant(ctx context.Context, ancestor account.Key, id string) (Child, error) {
	key, err := s.Accounts.Descendant(ctx, ancestor, id)
	if err != nil {
		return Child{}, err
	}
	spent, err := s.Invocations.Spent(ctx, id)
	return s.child(key, spent[id].Total), err
}

// Revoke ends a key below another, with all below that, and releases their queued calls.
func (s Site) Revoke(ctx context.Context, ancestor account.Key, id string) (Child, error) {
	_, err := s.Accounts.Descendant(ctx, ancestor, id)
	if err == nil {
		_, err = s.Accounts.RevokeKey(ctx, id)
	}
	if err != nil {
		return Child{}, err
	}
	_ = s.Invocations.ReleaseRevoked(ctx, id) // The next sweep would.
	return s.Descendant(ctx, ancestor, id)
}

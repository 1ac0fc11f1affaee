// Package commission keeps the tools that buyers compose, takes the operator's decision on each, and has every process's
// catalogue follow. A tool stands only while its fee does, so a refund from anywhere ends it.
package commission

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"gorm.io/gorm"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/invocation"
	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/compose"
	"github.com/agentpay/agentpay/capabilities/threat"
	"github.com/agentpay/agentpay/internal/database"
	"github.com/agentpay/agentpay/internal/ids"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/ledger/money"
)

// The states of a tool.
const (
	Awaiting  = "awaiting_approval"
	Deployed  = "deployed"
	Rejected  = "rejected"
	Withdrawn = "withdrawn"
)

const (
	// liveMax bounds the tools that wait or are deployed, since every listing and look-up walks the catalogue.
	liveMax, livePerAccountMax = 500, 20
	listedMax                  = 1000

	// standing is the tools whose fee was paid, each in the state that a refund leaves it.
	standing = `(SELECT invocation_id, built_tools.account_id, accounts.name AS account_name, spec, public, per_call, note, built_tools.created_at, charged AS fee,
			CASE WHEN refunded = 0 THEN state WHEN state IN ('deployed', 'withdrawn') THEN 'withdrawn' ELSE 'rejected' END AS state
		FROM built_tools JOIN invocations ON invocations.id = invocation_id AND status = 'succeeded' JOIN accounts ON accounts.id = built_tools.account_id) tools`
)

// Service is safe for concurrent use once its fields are set.
type Service struct {
	DB          *database.DB
	Invocations *invocation.Service
	// Panel has the live catalogue.
	Panel *threat.Panel

	mu      sync.Mutex
	applied []string
}

// Commission is a tool, named by the invocation that bought it.
type Commission struct {
	InvocationID string `json:"id"`
	Endpoint     string `json:"endpoint" gorm:"-"`
	State        string `json:"state"`
	// Note is the operator's word to the buyer.
	Note string `json:"note,omitzero"`
	compose.Tool
	AccountName string      `json:"-"`
	Fee         money.Money `json:"build_fee_usd"`
	CreatedAt   time.Time   `json:"created_at"`
}

// Written is the spec as JSON.
func (c Commission) Written() (json.RawMessage, error) { return capabilities.Encode(c.Spec) }

// Submit implements compose.Keeper.
func (s *Service) Submit(ctx context.Context, invocationID string, tool compose.Tool) error {
	spec, err := capabilities.Encode(tool.Spec)
	if err != nil {
		return err
	}
	err = database.Retry(ctx, func() error {
		return s.DB.Transact(ctx, func(ctx context.Context, tx *database.Tx) error {
			// Submissions take turns, so that the bounds are exact.
			tx.Queue(`SELECT pg_advisory_xact_lock(hashtextextended('built_tools', 0))`)
			tx.Queue(`UPDATE built_tools SET state = CASE state WHEN 'deployed' THEN 'withdrawn' ELSE 'rejected' END FROM invocations
				WHERE id = invocation_id AND state IN ('awaiting_approval', 'deployed') AND (refunded > 0 OR finished_at IS NOT NULL AND status <> 'succeeded')`)
			var live struct{ Everyone, Own int }
			err := tx.ORM(ctx).Raw(`SELECT count(*) AS everyone, count(*) FILTER (WHERE account_id = ?) AS own FROM built_tools
				WHERE state IN ? AND invocation_id <> ?`, tool.AccountID, []string{Awaiting, Deployed}, invocationID).Scan(&live).Error
			if err == nil && (live.Everyone >= liveMax || live.Own >= livePerAccountMax) {
				return refusal.New(refusal.PolicyDenied, "an account may have %d tools and the gateway %d, and nothing was charged: ask the operator to withdraw one",
					livePerAccountMax, liveMax).With("reason", "built_tools")
			}
			tx.Queue(`INSERT INTO built_tools (invocation_id, account_id, name, spec, public, per_call, state) VALUES ($1, $2, $3, $4, $5, $6, $7)
				ON CONFLICT (invocation_id) DO NOTHING`, invocationID, tool.AccountID, tool.Spec.Name, string(spec), tool.Public, tool.PerCall.String(), Awaiting)
			return err
		})
	})
	if database.Violates(err, "built_tools_name") {
		return refusal.Invalid("input.spec.name", "is taken, and nothing was charged: choose another, and use a new Idempotency-Key")
	}
	return err
}

// List returns an account's tools, or with none everyone's: those that wait first, and then the newest.
func (s *Service) List(ctx context.Context, accountID string) ([]Commission, error) {
	return where(s.DB.ORM(ctx), `? IN ('', account_id)`, accountID)
}

func where(orm *gorm.DB, condition string, values ...any) (found []Commission, err error) {
	err = orm.Raw(`SELECT * FROM `+standing+` WHERE `+condition+`
		ORDER BY state <> 'awaiting_approval', state <> 'deployed', invocation_id DESC LIMIT ?`,
		append(values, listedMax)...).Scan(&found).Error
	for i := range found {
		found[i].Endpoint = found[i].ID()
	}
	return found, err
}

// Decide moves a tool that waits to Deployed or Rejected, or one that is deployed to Withdrawn. A rejection refunds the fee.
func (s *Service) Decide(ctx context.Context, id, state, note string) (decided Commission, err error) {
	if note = strings.TrimSpace(note); note != "" {
		if note, err = account.CleanLabel("note", note); err != nil {
			return decided, err
		}
	}
	if !ids.Valid("inv", id) {
		return decided, noSuchTool()
	}
	from := map[string]string{Deployed: Awaiting, Rejected: Awaiting, Withdrawn: Deployed}[state]
	err = s.DB.Transact(ctx, func(ctx context.Context, tx *database.Tx) error {
		// Decisions on one tool take turns, or it could be approved while its fee is being refunded.
		tx.Queue(`SELECT FROM built_tools WHERE invocation_id = $1 FOR NO KEY UPDATE`, id)
		found, err := where(tx.ORM(ctx), `invocation_id = ? AND state = ?`, id, from)
		if len(found) == 0 {
			return cmp.Or(err, noSuchTool())
		}
		decided = found[0]
		// The refund commits first: it is what ends the tool, so a crash after it leaves nothing owed.
		if state == Rejected && decided.Fee.IsPositive() {
			if _, err := s.Invocations.Refund(ctx, id); err != nil {
				return err
			}
		}
		tx.Queue(`UPDATE built_tools SET state = $2, note = $3 WHERE invocation_id = $1`, id, state, note)
		return nil
	})
	if err != nil {
		return decided, fmt.Errorf("decide on the tool: %w", err)
	}
	return decided, s.Refresh(ctx)
}

func noSuchTool() error {
	return refusal.New(refusal.NotFound, "there is no such tool, or it has been decided already: look at the list again")
}

// Refresh brings the catalogue up to the deployed tools. Other processes follow at their own next Refresh.
func (s *Service) Refresh(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var deployed []string
	err := s.DB.ORM(ctx).Raw(`SELECT invocation_id FROM `+standing+` WHERE state = ? ORDER BY 1`, Deployed).Scan(&deployed).Error
	if err != nil || slices.Equal(deployed, s.applied) {
		return err
	}
	found, err := where(s.DB.ORM(ctx), `invocation_id IN ?`, deployed)
	if err != nil {
		return err
	}
	var built []capabilities.Capability
	for _, each := range slices.Backward(found) {
		built = append(built, each.On(s.Panel))
	}
	s.Panel.Catalog.Extend(built...)
	s.applied = deployed
	return nil
}

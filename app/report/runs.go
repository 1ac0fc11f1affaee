package report

import (
	"context"
	"slices"
	"time"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/ledger/money"
)

// runsMax is how many of the latest child keys a tree shows.
const runsMax = 200

// Run is a key in a tree.
type Run struct {
	account.Key
	Depth int `json:"depth"`
	// Spent is its open holds and charges, and those of the keys below it.
	Spent money.Money `json:"spent"`
}

// Runs returns an account's latest child keys, or those below one key, with the keys above them. Each comes before its
// children, and the newest of those first.
func (r Reports) Runs(ctx context.Context, accountID, below string) ([]Run, error) {
	var found []Run
	err := r.DB.ORM(ctx).Raw(`
		WITH latest AS (
			SELECT id, ancestors FROM agent_keys WHERE account_id = @account AND parent_id <> '' AND (@below = '' OR ancestors @> to_jsonb(CAST(@below AS text)))
			ORDER BY id DESC LIMIT @most)
		SELECT *, (SELECT coalesce(sum(amount), 0) FROM key_spend WHERE key_id = id) AS spent FROM agent_keys
		WHERE id IN (SELECT jsonb_array_elements_text(ancestors || to_jsonb(id)) FROM latest) ORDER BY id DESC`,
		map[string]any{"account": accountID, "below": below, "most": runsMax}).Scan(&found).Error
	if len(found) == 0 {
		return nil, err
	}
	now, err := r.DB.Now(ctx)
	return under(nil, found, now), err
}

func under(line []account.Key, all []Run, now time.Time) (tree []Run) {
	for _, run := range all {
		if len(run.Ancestors) == len(line) && (line == nil || run.ParentID == line[len(line)-1].ID) {
			run.Key, run.Depth = run.Within(line, now), len(line)
			tree = append(append(tree, run), under(append(slices.Clip(line), run.Key), all, now)...)
		}
	}
	return tree
}

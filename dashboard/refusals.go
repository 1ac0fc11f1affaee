package dashboard

import (
	"net/http"
	"strings"

	"github.com/agentpay/agentpay/app/refusals"
	"github.com/agentpay/agentpay/app/report"
	"github.com/agentpay/agentpay/internal/refusal"
)

// refusals lists the refused requests of the account in the path, or with none everyone's.
func (r *request) refusals() (data, error) {
	page, err := r.Refusals.List(r.ctx, refusals.Query{
		AccountID: r.account.ID, RequestID: requestIDIn(r.c.QueryParam("q")), Before: r.c.QueryParam("before"),
		Limit: report.PageSize,
	})
	return data{"refusals": page, "next": nextAfter(page, func(last refusals.Refusal) any { return last.ID })}, err
}

func requestIDIn(typed string) string { return strings.ToLower(strings.TrimSpace(typed)) }

// refusalHits is what a search finds among the refusals.
func (r *request) refusalHits(typed string) (hits []report.Hit, err error) {
	if requestIDIn(typed) == "" {
		return nil, nil
	}
	found, err := r.Refusals.List(r.ctx, refusals.Query{RequestID: requestIDIn(typed), Limit: 1})
	for _, each := range found {
		hits = append(hits, report.Hit{
			Kind: "refusal", ID: each.RequestID, Label: each.Code, AccountID: each.AccountID, AccountName: each.AccountName,
		})
	}
	return hits, err
}

// keepRefusal notes a refusal whose reply shows its request id. Only operators see it, unless it is the Playground's.
func (r *request) keepRefusal(refused *refusal.Error) {
	entry := refusals.Entry{RequestID: r.id(), Route: r.c.Path(), Code: string(refused.Code), Message: refused.Message}
	if r.fromPlayground() {
		entry.AccountID, entry.KeyID = r.account.ID, r.key.ID
	}
	if r.api || r.fromPlayground() || statusOf(refused) >= http.StatusInternalServerError {
		r.Refusals.Note(entry)
	}
}

// fromPlayground reports whether the request is a quote or a run, in an account that is open to the asker.
func (r *request) fromPlayground() bool {
	return r.account.ID != "" && strings.HasSuffix(r.from, "/playground")
}

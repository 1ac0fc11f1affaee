package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/agentpay/agentpay/app/audit"
	"github.com/agentpay/agentpay/app/override"
	"github.com/agentpay/agentpay/app/review"
	"github.com/agentpay/agentpay/capabilities"
)

func (r *request) business() (data, error) {
	usage, usageErr := r.usage()
	position, positionErr := r.reports.Position(r.ctx)
	items, inboxErr := r.Inbox.List(r.ctx)
	audits, err := r.latestAudit()
	shown := data{"usage": usage, "position": position, "in_review": len(items)}
	return merged(shown, audits), errors.Join(usageErr, positionErr, inboxErr, err)
}

func (r *request) providers() (data, error) {
	providers, providersErr := r.reports.Providers(r.ctx, r.Capacity)
	today, err := r.reports.Today(r.ctx)
	return data{"providers": providers, "today": today.Format(time.DateOnly)}, errors.Join(providersErr, err)
}

// priceLine is a capability as it is sold now, as the settings file alone would sell it, and what makes the difference.
type priceLine struct {
	Now      capabilities.Description `json:"capability"`
	Settings capabilities.Description `json:"from_settings"`
	Override override.Override        `json:"override"`
}

// Seen is the override as its form shows it.
func (p priceLine) Seen() string { return overrideForm(p.Override).Encode() }

func overrideForm(set override.Override) url.Values {
	return url.Values{"price": {set.Price}, "markup_percent": {set.MarkupPercent}, "availability": {set.Availability}}
}

func (r *request) prices() (data, error) {
	overrides, listErr := r.Overrides.List(r.ctx)
	fromFile, err := r.Overrides.Build(nil)
	if err = errors.Join(listErr, err, r.Overrides.Refresh(r.ctx)); err != nil {
		return nil, err
	}
	var lines []priceLine
	// Composed tools follow the configured entries, and have their own page.
	live := r.Catalog.All()
	for i, listed := range fromFile.All() {
		now := live[i]
		line := priceLine{now, listed, override.Override{Capability: now.ID}}
		if at := slices.IndexFunc(overrides, func(set override.Override) bool { return set.Capability == now.ID }); at >= 0 {
			line.Override = overrides[at]
		}
		lines = append(lines, line)
	}
	return data{"capabilities": lines, "availabilities": override.Availabilities}, nil
}

func (r *request) setPrice() (outcome, error) {
	price, err := r.optionalAmount("price")
	if err != nil {
		return outcome{}, err
	}
	set := override.Override{
		Capability: r.c.Param("id"), Price: typed(price), Availability: r.form.Get("availability"),
		MarkupPercent: strings.Trim(r.form.Get("markup_percent"), " %"),
	}
	var parts []string
	for _, part := range [][2]string{{set.Price, "a price of $%s"}, {set.MarkupPercent, "a markup of %s%%"}, {set.Availability, "%s"}} {
		if part[0] != "" {
			parts = append(parts, fmt.Sprintf(part[1], part[0]))
		}
	}
	summary := fmt.Sprintf("Set %s to %s.", set.Capability, cmp.Or(strings.Join(parts, " and "), "follow the settings file"))
	err = r.Overrides.SetIf(r.ctx, set, func(current override.Override) error {
		return r.refuseIfStale(overrideForm(current))
	})
	return outcome{summary: summary, data: data{"override": set}}, err
}

func (r *request) inbox() (data, error) {
	items, err := r.Inbox.List(r.ctx)
	return data{"items": items}, err
}

func (r *request) decide() (outcome, error) {
	amount, err := r.optionalAmount("amount")
	if err != nil {
		return outcome{}, err
	}
	decision := review.Decision{ID: r.c.Param("id"), Action: review.Action(r.form.Get("action")), Amount: amount}
	result, err := r.Inbox.Act(r.ctx, decision)
	return outcome{summary: result.Summary, data: data{"item": result.Left}}, err
}

func (r *request) latestAudit() (data, error) {
	latest, latestErr := audit.ReadLatest(r.ctx, r.DB)
	scheduled, err := r.reports.ScheduledAudit(r.ctx)
	return data{"audit": latest, "scheduled_audit": scheduled}, errors.Join(latestErr, err)
}

func (r *request) runAudit() (done outcome, err error) {
	err = r.longJob(func() error {
		report, err := audit.Run(r.ctx, r.DB)
		if err != nil {
			return err
		}
		done = outcome{summary: fmt.Sprintf("Ran an audit, which had %d finding(s).", len(report.Findings)), data: data{"report": report}}
		return audit.Keep(r.ctx, r.DB, report)
	})
	return done, err
}

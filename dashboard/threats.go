package dashboard

import (
	"errors"
	"fmt"
	"strings"

	"github.com/agentpay/agentpay/app/feeds"
)

func (r *request) threats() (data, error) {
	states, statesErr := r.Indicators.States(r.ctx)
	queue, err := r.Indicators.Queue(r.ctx)
	return data{"feeds": states, "submissions": queue, "sources": feeds.Labels(), "served_sources": r.Indicators.Served}, errors.Join(statesErr, err)
}

func (r *request) syncFeed() (outcome, error) {
	return outcome{summary: "Began to sync the feed " + r.c.Param("id") + "."}, r.Indicators.Start(r.ctx, r.c.Param("id"))
}

func (r *request) approveIndicator() (outcome, error) {
	source, err := r.choice("source", feeds.Labels()...)
	if err != nil {
		return outcome{}, err
	}
	value, err := r.Indicators.Decide(r.ctx, r.c.Param("id"), source)
	return outcome{summary: fmt.Sprintf("Approved the indicator %s, from the source %s.", value, source)}, err
}

func (r *request) rejectIndicator() (outcome, error) {
	value, err := r.Indicators.Decide(r.ctx, r.c.Param("id"), "")
	return outcome{summary: "Rejected the indicator " + value + "."}, err
}

func (r *request) withdrawIndicator() (outcome, error) {
	value := strings.TrimSpace(r.form.Get("indicator"))
	return outcome{summary: "Took the indicator " + value + " out of the feed."}, r.Indicators.Withdraw(r.ctx, value)
}

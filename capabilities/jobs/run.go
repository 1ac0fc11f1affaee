package jobs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/threat"
	"github.com/agentpay/agentpay/internal/chores"
	"github.com/agentpay/agentpay/internal/refusal"
)

const (
	// checkedAtOnce keeps an explorer's free rate limit within a source's timeout.
	checkedAtOnce = 3
	// The checks stop this long before the job's time is up, to leave time for its files.
	filingTime   = 20 * time.Second
	fileBytesMax = 64 << 20
)

// report is a job's result. Its JSON file also has each item's Parts.
type report struct {
	Type      string                `json:"job_type"`
	Title     string                `json:"title,omitzero"`
	Status    threat.Status         `json:"status"`
	Counts    map[threat.Status]int `json:"counts"`
	CheckedAt time.Time             `json:"checked_at"`
	RequestID string                `json:"request_id"`
	WriteUp   *writeUp              `json:"write_up,omitzero"`
	Items     []item                `json:"items"`
	Artifacts []artifact            `json:"artifacts,omitempty"`
}

type artifact struct {
	Kind     string `json:"kind"`
	Name     string `json:"name"`
	MIMEType string `json:"mime_type"`
	URL      string `json:"url"`
}

// Run implements capabilities.Capability.
func (c Capability) Run(ctx context.Context, job capabilities.Job) (outcome capabilities.Outcome, err error) {
	var quoted terms
	asked, err := c.read(job.Input)
	if err = cmp.Or(err, json.Unmarshal(job.Terms, &quoted)); err != nil {
		return outcome, err
	}
	made := report{Type: asked.name, Title: asked.Title, RequestID: job.RequestID, Items: asked.items}
	if made.CheckedAt, err = c.Panel.Checker.Now(ctx); err != nil {
		return outcome, err
	}
	c.checkAll(ctx, job, asked)
	billed := made.sum()
	if billed == 0 {
		return outcome, refusal.New(refusal.UpstreamUnavailable, "no item could be checked, and nothing was charged. Of the first: %s", cmp.Or(made.Items[0].Unchecked...))
	}
	if asked.written {
		if made.WriteUp, err = c.write(ctx, made, asked.Audience); err != nil {
			return outcome, err
		}
	}
	if err := made.file(ctx, job.Media, asked.kind); err != nil {
		return outcome, err
	}
	for i := range made.Items {
		made.Items[i].Parts = nil
	}
	outcome.Bill = quoted.bill(billed)
	outcome.Result, err = capabilities.Encode(made)
	return outcome, err
}

// checkAll fills the items in. Those that time runs out for come back unknown at once.
func (c Capability) checkAll(ctx context.Context, job capabilities.Job, asked order) {
	left := job.Left - filingTime
	if asked.written {
		left -= writingTimeMax
	}
	ctx, cancel := context.WithTimeout(ctx, left)
	defer cancel()
	var checking errgroup.Group
	checking.SetLimit(checkedAtOnce)
	var mu sync.Mutex
	done := 0
	job.Report(done, len(asked.items))
	for i := range asked.items {
		checking.Go(func() error {
			for _, each := range asked.items[i].asks {
				asked.items[i].Parts = append(asked.items[i].Parts, c.askPatiently(ctx, job, each))
			}
			mu.Lock()
			defer mu.Unlock()
			done++
			job.Report(done, len(asked.items))
			return nil
		})
	}
	_ = checking.Wait() // None fails.
}

// askPatiently waits out a source's rate limit, for as long as the job has.
func (c Capability) askPatiently(ctx context.Context, job capabilities.Job, each ask) threat.Part {
	for {
		part := c.Panel.Ask(ctx, job, each.tool, each.arguments)
		if !part.Busy() || !chores.Pause(ctx, c.Panel.Checker.Timeout) {
			return part
		}
	}
}

// sum gives each item and the whole their status, and returns how many items are billed.
func (r *report) sum() (billed int) {
	r.CheckedAt, r.Counts = r.CheckedAt.UTC().Truncate(time.Second), map[threat.Status]int{threat.Flagged: 0, threat.Unknown: 0, threat.NoFlags: 0}
	var all []threat.Part
	for i := range r.Items {
		each := &r.Items[i]
		sum := threat.Sum(each.Parts)
		each.Status, each.Reasons, all = sum.Status, sum.Reasons, append(all, each.Parts...)
		for _, check := range sum.Checks {
			if check.Detail != "" {
				each.Unchecked = append(each.Unchecked, check.Source+": "+check.Detail)
			}
		}
		if r.Counts[each.Status]++; each.flaw == nil && slices.ContainsFunc(each.Parts, threat.Part.Answered) {
			billed++
		}
	}
	r.Status = threat.Sum(all).Status
	return billed
}

func (r *report) file(ctx context.Context, store capabilities.MediaStore, kind kind) error {
	forms := map[string]func(report) ([]byte, error){"json": func(whole report) ([]byte, error) { return capabilities.Encode(whole) }, "pdf": typeset}
	whole := *r
	for _, form := range kind.outputs() {
		content, err := forms[form](whole)
		if err != nil {
			return fmt.Errorf("make the %s file: %w", form, err)
		}
		address, err := store.Save(ctx, "report", bytes.NewReader(content), fileBytesMax)
		if err != nil {
			return err
		}
		r.Artifacts = append(r.Artifacts, artifact{form, kind.name + "." + form, "application/" + form, address})
	}
	return nil
}

package threatapis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agentpay/agentpay/capabilities/threat"
)

const osvPagesMax = 5

// OSV reads advisories.
type OSV struct{ Service }

type osvPage struct {
	Vulns []struct {
		ID, Withdrawn string
		Aliases       []string
		Severity      []struct{ Score string }
		Affected      []osvAffected
		Own           struct{ Severity any } `json:"database_specific"`
	}
	Next string `json:"next_page_token"`
	// No match is an empty object, so any other member is taken for an error inside a 200.
	Other map[string]any `json:",embed"` //nolint:staticcheck // It does not know this option of json v2 yet.
}

type osvAffected struct {
	Ranges []struct{ Events []struct{ Introduced string } }
}

// everyVersion is true of a range that begins at the first version and has no end.
func (a osvAffected) everyVersion() bool {
	for _, each := range a.Ranges {
		if len(each.Events) == 1 && each.Events[0].Introduced == "0" {
			return true
		}
	}
	return false
}

// Against returns what it has read even when it fails, since one report of malware is enough.
func (o OSV) Against(ctx context.Context, ecosystem, name, version string) (advisories []threat.Advisory, err error) {
	query := map[string]any{"package": map[string]string{"name": name, "ecosystem": map[string]string{threat.NPM: "npm", threat.PyPI: "PyPI"}[ecosystem]}}
	if version != "" {
		query["version"] = version
	}
	for range osvPagesMax {
		var page *osvPage
		if err := o.ask(ctx, request{path: "v1/query", body: query}, &page); err != nil || page == nil || page.Vulns == nil && page.Next == "" && len(page.Other) > 0 {
			return advisories, cmp.Or(err, errors.New("the reply is an error"))
		}
		for _, each := range page.Vulns {
			if each.ID == "" {
				return advisories, errors.New("an advisory has no id")
			}
			advisory := threat.Advisory{ID: each.ID, Aliases: each.Aliases}
			advisory.SomeVersions = len(each.Affected) > 0 && !slices.ContainsFunc(each.Affected, osvAffected.everyVersion)
			if advisory.Severity, _ = each.Own.Severity.(string); len(each.Severity) > 0 {
				advisory.Vector = each.Severity[0].Score
			}
			if each.Withdrawn == "" {
				advisories = append(advisories, advisory)
			}
		}
		if query["page_token"] = page.Next; page.Next == "" {
			return advisories, nil
		}
	}
	return advisories, fmt.Errorf("there are more than %d pages of advisories", osvPagesMax)
}

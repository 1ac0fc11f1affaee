package threat

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"
)

const productCVEsMax = 200

var (
	productWords    = regexp.MustCompile(`^[\pL\pN][\pL\pN ._+&/()!'-]{0,99}$`)
	vendorArgument  = argument{name: "vendor", expected: "a vendor's name, as in CPE", example: "apache"}
	productArgument = argument{name: "product", expected: "a product's name, as in CPE", example: "log4j"}
	releaseArgument = argument{name: "version", optional: true, expected: "one version, or none for all", example: "2.14.1"}
)

var cveByProductTool = tool{
	name: "get_cve_by_product", title: "CVEs by Product", provider: onCVEs, price: paid, output: schemaOf[productCVEs](),
	description: "List the vulnerabilities of a vendor's product or one version of it, those known to be exploited first",
	arguments: []argument{
		vendorArgument, productArgument, releaseArgument,
		{name: "only_kev", rules: `"type":"boolean"`, optional: true, expected: "whether to list only those known to be exploited", example: "true"},
	},
	read: reading(func(input product) (question, error) {
		target, err := input.clean()
		return question{target.isFixture(), func(ctx context.Context, q *inquiry) (answer, error) { return q.productCVEs(ctx, target) }}, err
	}),
}

type product struct {
	Vendor        string `json:"vendor"`
	Product       string `json:"product"`
	Version       string `json:"version"`
	OnlyExploited bool   `json:"only_kev"`
}

func (p product) clean() (product, error) {
	for as, text := range map[argument]*string{vendorArgument: &p.Vendor, productArgument: &p.Product, releaseArgument: &p.Version} {
		if *text = strings.ToLower(strings.Join(strings.Fields(Pasted(*text)), " ")); !productWords.MatchString(*text) && (*text != "" || !as.optional) {
			return p, as.invalid("is empty, too long, or has a wildcard or another symbol")
		}
	}
	if versionStart.MatchString(p.Version) {
		p.Version = strings.TrimPrefix(p.Version, "v")
	}
	return p, nil
}

type productCVEs struct {
	Vendor      string       `json:"vendor"`
	Product     string       `json:"product"`
	Version     *string      `json:"version"`
	Found       int          `json:"total_found"`
	CVEs        []productCVE `json:"cves"`
	Attribution string       `json:"attribution"`
	Findings
}

type productCVE struct {
	ID          string  `json:"cve_id"`
	Description string  `json:"description"`
	Published   *string `json:"published"`
	CVSS        *CVSS   `json:"cvss"`
	Score       *Score  `json:"epss,omitzero"`
	Exploited   *bool   `json:"is_known_exploited"`
	Due         *string `json:"kev_due_date"`
}

func (c productCVE) isExploited() bool { return c.Exploited != nil && *c.Exploited }

// urgency orders by exploitation, then its chance, then severity.
func (c productCVE) urgency() []float64 {
	ranks := []float64{0, 0, cmp.Or(c.CVSS, &CVSS{}).Score}
	if c.isExploited() {
		ranks[0] = 1
	}
	if c.Score != nil && c.Score.Score != nil {
		ranks[1] = *c.Score.Score
	}
	return ranks
}

func (q *inquiry) productCVEs(ctx context.Context, target product) (*productCVEs, error) {
	result := &productCVEs{Vendor: target.Vendor, Product: target.Product, Version: orNil(target.Version), Attribution: q.cveAttribution()}
	var records []CVE
	var more bool
	err := q.consult(ctx, &result.Findings, cveRecords, func(ctx context.Context) (_ time.Time, err error) {
		records, more, err = q.CVEs.ByProduct(ctx, target.Vendor, target.Product, target.Version)
		return time.Time{}, err
	})
	if err != nil && len(records) == 0 {
		return result, unavailable(cveRecords, result.Findings)
	}
	if more {
		result.find(cveTruncated)
	}
	ids := make([]string, len(records))
	for i, record := range records {
		ids[i] = record.ID
	}
	known := q.exploitation(ctx, ids)
	result.merge(known.Findings)
	for _, record := range records {
		entry := known.entry(record.ID, &record)
		listed := productCVE{record.ID, record.Description, entry.Record.Published, entry.Record.CVSS, entry.Score, entry.KEV.Exploited, entry.KEV.Due}
		if listed.isExploited() || !target.OnlyExploited {
			result.CVEs = append(result.CVEs, listed)
		}
	}
	slices.SortFunc(result.CVEs, func(a, b productCVE) int {
		return cmp.Or(slices.Compare(b.urgency(), a.urgency()), cmp.Compare(b.ID, a.ID))
	})
	result.Found, result.CVEs = len(result.CVEs), result.CVEs[:min(len(result.CVEs), productCVEsMax)]
	for _, listed := range result.CVEs {
		if listed.isExploited() {
			result.find(cveExploited.about(listed.ID))
		}
	}
	return result, nil
}

package threatapis

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agentpay/agentpay/capabilities/threat"
)

const (
	// NVDWindow is the rolling time in which NVD counts requests, and a second for their travel.
	NVDWindow = 31 * time.Second

	nvdPageSize, nvdSearchPagesMax = 2000, 3
	nvdTriesMax                    = 2
	nvdTimeLayout                  = "2006-01-02T15:04:05.000Z"
)

var cpeSymbol = regexp.MustCompile(`[^\w.-]`)

// NVD reads the National Vulnerability Database.
type NVD struct {
	Service
	Key string
	// Pace returns once a request may be made, or with an error if that would be after ctx ends.
	Pace func(context.Context) error
}

// RequestsPerWindow is NVD's limit.
func (n NVD) RequestsPerWindow() int {
	if n.Key == "" {
		return 5
	}
	return 50
}

type nvdPage struct {
	TotalResults    *int
	Vulnerabilities []struct{ CVE nvdRecord }
}

type nvdRecord struct {
	ID, Published, LastModified, VulnStatus           string
	CisaExploitAdd, CisaActionDue, CisaRequiredAction string
	Descriptions                                      []struct{ Lang, Value string }
	Configurations                                    []struct{}
	Metrics                                           struct{ CvssMetricV40, CvssMetricV31, CvssMetricV30, CvssMetricV2 []nvdMetric }
}

type nvdMetric struct {
	Type, BaseSeverity string
	CvssData           struct {
		Version, VectorString, BaseSeverity string
		BaseScore                           float64
	}
}

func (r nvdRecord) cve() threat.CVE {
	cve := threat.CVE{ID: r.ID, State: r.VulnStatus, Published: threat.ReadTime(r.Published), Modified: threat.ReadTime(r.LastModified)}
	for _, description := range r.Descriptions {
		if description.Lang == "en" || cve.Description == "" {
			cve.Description = description.Value
		}
	}
	if r.CisaExploitAdd != "" {
		cve.Exploited = &threat.Exploited{Added: r.CisaExploitAdd, Action: r.CisaRequiredAction, Due: r.CisaActionDue}
	}
	for _, metrics := range [][]nvdMetric{r.Metrics.CvssMetricV40, r.Metrics.CvssMetricV31, r.Metrics.CvssMetricV30, r.Metrics.CvssMetricV2} {
		if len(metrics) > 0 {
			best := metrics[max(slices.IndexFunc(metrics, func(metric nvdMetric) bool { return metric.Type == "Primary" }), 0)]
			rating := best.CvssData
			cve.Scores = append(cve.Scores, threat.CVSS{Version: rating.Version, Score: rating.BaseScore, Severity: rating.BaseSeverity + best.BaseSeverity, Vector: rating.VectorString})
		}
	}
	return cve
}

func (n NVD) page(ctx context.Context, query url.Values) (page nvdPage, err error) {
	asked := request{query: query}
	if n.Key != "" {
		asked.header = http.Header{"apiKey": {n.Key}}
	}
	if n.URL == "" {
		return page, threat.ErrUnconfigured
	}
	for range nvdTriesMax {
		if err = n.Pace(ctx); err == nil {
			err = n.ask(ctx, asked, &page)
		}
		if status, _ := errors.AsType[statusError](err); status != http.StatusForbidden && status != http.StatusTooManyRequests && status != http.StatusServiceUnavailable {
			break
		}
	}
	start, _ := strconv.Atoi(query.Get("startIndex")) // With none it is 0.
	if err == nil && (page.TotalResults == nil || len(page.Vulnerabilities) == 0 && *page.TotalResults > start) {
		err = errors.New("the reply is not a page of results")
	}
	return page, err
}

// ByID asks for several ids in one request, which keeps a batch within the limit, and one at a time if the server cannot.
func (n NVD) ByID(ctx context.Context, ids []string) (map[string]*threat.CVE, error) {
	records := map[string]*threat.CVE{}
	ask := func(parameter string, ids ...string) error {
		page, err := n.page(ctx, url.Values{parameter: {strings.Join(ids, ",")}})
		if err != nil {
			return err
		}
		unasked := func(each struct{ CVE nvdRecord }) bool { return !slices.Contains(ids, each.CVE.ID) }
		if *page.TotalResults != len(page.Vulnerabilities) || slices.ContainsFunc(page.Vulnerabilities, unasked) {
			return statusError(http.StatusBadRequest) // It has ignored the parameter.
		}
		for _, id := range ids {
			records[id] = nil
		}
		for _, each := range page.Vulnerabilities {
			records[each.CVE.ID] = new(each.CVE.cve())
		}
		return nil
	}
	if len(ids) > 1 {
		if err := ask("cveIds", ids...); !errors.Is(err, notFound) && !errors.Is(err, statusError(http.StatusBadRequest)) {
			return records, err
		}
	}
	for _, id := range ids {
		if err := ask("cveId", id); err != nil {
			return records, err
		}
	}
	return records, nil
}

// ByProduct searches by CPE and by words, because most new records never get CPE data.
func (n NVD) ByProduct(ctx context.Context, vendor, product, version string) (found []threat.CVE, more bool, err error) {
	name := "cpe:2.3:*"
	for _, part := range []string{vendor, product, version} {
		if part != "" {
			name += ":" + cpeSymbol.ReplaceAllString(strings.ReplaceAll(part, " ", "_"), `\$0`)
		}
	}
	words := slices.Compact(strings.Fields(strings.ReplaceAll(vendor+" "+product, "_", " ")))
	seen := map[string]bool{}
	for _, query := range []url.Values{{"virtualMatchString": {name}}, {"keywordSearch": {strings.Join(words, " ")}}} {
		for pages, read, total := 0, 0, 1; read < total; pages++ {
			if pages == nvdSearchPagesMax {
				more = true
				break
			}
			query.Set("startIndex", strconv.Itoa(read))
			query.Set("resultsPerPage", strconv.Itoa(nvdPageSize))
			page, err := n.page(ctx, query)
			if err != nil {
				return found, more, err
			}
			read, total = read+len(page.Vulnerabilities), *page.TotalResults
			for _, each := range page.Vulnerabilities {
				// A record that has CPE data and did not match by it is about other versions.
				otherVersions := version != "" && query.Has("keywordSearch") && len(each.CVE.Configurations) > 0
				if !seen[each.CVE.ID] && !otherVersions && each.CVE.VulnStatus != threat.Rejected {
					seen[each.CVE.ID], found = true, append(found, each.CVE.cve())
				}
			}
		}
	}
	return found, more, nil
}

// Changed reads a page of the records that changed in a period of at most 120 days, or with a zero from, of all records.
func (n NVD) Changed(ctx context.Context, from, to time.Time, start int) (records []threat.CVE, total int, err error) {
	query := url.Values{"startIndex": {strconv.Itoa(start)}, "resultsPerPage": {strconv.Itoa(nvdPageSize)}}
	if !from.IsZero() {
		query["lastModStartDate"], query["lastModEndDate"] = []string{from.UTC().Format(nvdTimeLayout)}, []string{to.UTC().Format(nvdTimeLayout)}
	}
	page, err := n.page(ctx, query)
	if err != nil {
		return nil, 0, err
	}
	for _, each := range page.Vulnerabilities {
		records = append(records, each.CVE.cve())
	}
	return records, *page.TotalResults, nil
}

package threat

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agentpay/agentpay/internal/refusal"
)

const (
	batchRules     = `"type":"array","minItems":1,"maxItems":20,"items":{"type":"string","maxLength":2048}`
	cveLife        = time.Hour
	nvdNotice      = "This product uses data from the NVD API but is not endorsed or certified by the NVD."
	cveAttribution = nvdNotice + " Known exploitation is from CISA's KEV catalogue."
)

var (
	cveForm = regexp.MustCompile(`^CVE-\d{4}-\d{4,19}$`)
	dashes  = strings.NewReplacer("‐", "-", "‑", "-", "–", "-", "—", "-", "−", "-")

	// This database is often slow.
	cveRecords    = source{"vulnerability database", "threat.sources." + FeedCVEs, 4}
	exploitedList = fromSetting("known exploited vulnerabilities catalogue", ListExploited)
	scoresList    = fromSetting("exploit prediction scores", ListScores)
	cveArgument   = argument{name: "cve_id", expected: "a CVE id: CVE, a year and at least four digits", example: "CVE-2021-44228"}
)

// CleanCVE is empty for text that is no CVE id.
func CleanCVE(typed string) string {
	return cveForm.FindString(strings.ToUpper(dashes.Replace(Pasted(typed))))
}

// MalformedCVEID is the reason of a refusal by get_cve_details that clients know by a code of its own.
const MalformedCVEID = "malformed_cve_id"

var cveDetailsTool = tool{
	name: "get_cve_details", title: "CVE Details", provider: onCVEs, price: paid, output: schemaOf[cveDetails](),
	description: "Get a vulnerability's description and severity by its CVE id, and whether it is known to be exploited",
	arguments:   []argument{cveArgument},
	read: reading(func(input struct {
		ID string `json:"cve_id"`
	}) (question, error) {
		id := CleanCVE(input.ID)
		if id == "" {
			return question{}, refusal.From(cveArgument.invalid("is not a valid CVE id")).With("reason", MalformedCVEID)
		}
		return question{isFixtureCVE(id), func(ctx context.Context, q *inquiry) (answer, error) {
			result := q.cveDetails(ctx, id)
			if slices.Contains(result.Reasons, cveUnknownName.about(id)) {
				return nil, refusal.New(refusal.NotFound, "there is no record of this CVE, and nothing was charged: check the id, or ask again once it is published")
			}
			return result, nil
		}}, nil
	}),
}

var cveBatchTool = tool{
	name: "get_cve_batch", title: "CVE Batch", provider: onCVEs, price: paid, output: schemaOf[cveBatch](),
	description: "Get the details of up to 20 vulnerabilities by their CVE ids in one call",
	arguments:   []argument{{name: "cve_ids", rules: batchRules, expected: "1 to 20 CVE ids", example: `["CVE-2021-44228", "CVE-2024-3094"]`}},
	read: reading(func(input struct {
		IDs []string `json:"cve_ids"`
	}) (question, error) {
		ids, fixture := make([]string, len(input.IDs)), true
		for i, typed := range input.IDs {
			ids[i] = CleanCVE(typed)
			fixture = fixture && isFixtureCVE(ids[i])
		}
		if cmp.Or(ids...) == "" {
			return question{}, cveArgument.named("cve_ids").invalid("has no valid CVE id")
		}
		return question{fixture, func(ctx context.Context, q *inquiry) (answer, error) { return q.cveBatch(ctx, ids), nil }}, nil
	}),
}

// CVEEntry is what is known of one id. Found is null if the database could not be asked.
type CVEEntry struct {
	ID     string      `json:"cve_id,omitzero"`
	Found  *bool       `json:"found"`
	Record *cveRecord  `json:"nvd"`
	Score  *Score      `json:"epss,omitzero"`
	KEV    kevStanding `json:"cisa_kev"`
	Error  string      `json:"error,omitzero"`
}

type cveRecord struct {
	Description string   `json:"description"`
	V3Score     *float64 `json:"cvss_v3_score"`
	// Vector and Severity are those of CVSS, which is the preferred rating of any version.
	Vector    *string `json:"cvss_vector"`
	Severity  *string `json:"severity"`
	CVSS      *CVSS   `json:"cvss"`
	State     string  `json:"vuln_status"`
	Published *string `json:"published"`
	Modified  *string `json:"last_modified"`
}

type kevStanding struct {
	Exploited *bool   `json:"is_known_exploited"`
	Added     *string `json:"date_added"`
	Action    *string `json:"required_action"`
	Due       *string `json:"due_date"`
}

type cveDetails struct {
	CVEEntry
	Attribution string `json:"attribution"`
	Findings
}

type cveBatch struct {
	Requested   int        `json:"total_requested"`
	Found       int        `json:"total_found"`
	Results     []CVEEntry `json:"results"`
	Attribution string     `json:"attribution"`
	Findings
}

func (q *inquiry) cveDetails(ctx context.Context, id string) *cveDetails {
	batch := q.cveBatch(ctx, []string{id})
	return &cveDetails{batch.Results[0], batch.Attribution, batch.Findings}
}

// cveBatch takes an empty id for an entry that was not valid.
func (q *inquiry) cveBatch(ctx context.Context, ids []string) *cveBatch {
	result := &cveBatch{Requested: len(ids), Attribution: q.cveAttribution()}
	valid := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ids))), func(id string) bool { return id == "" })
	var records map[string]*CVE
	var known exploitation
	Together(func() { records = q.cveRecords(ctx, &result.Findings, valid) }, func() { known = q.exploitation(ctx, valid) })
	result.merge(known.Findings)
	for _, id := range ids {
		record, asked := records[id]
		entry := known.entry(id, record)
		switch exploited := entry.KEV.Exploited != nil && *entry.KEV.Exploited; {
		case id == "":
			entry = CVEEntry{Error: cveArgument.named("This entry").invalid("is not a valid CVE id").Error()}
			result.find(entryInvalid)
		case exploited:
			result.find(cveExploited.about(id))
		case asked && record == nil:
			result.find(cveUnknownName.about(id))
		}
		if asked {
			entry.Found = new(record != nil)
		} else if id != "" {
			entry.Error = "The vulnerability database could not be asked about this id."
		}
		if record != nil {
			result.Found++
		}
		result.Results = append(result.Results, entry)
	}
	result.waived = result.Found == 0 && result.verdict() != Flagged
	return result
}

func (q *inquiry) cveRecords(ctx context.Context, into *Findings, ids []string) map[string]*CVE {
	records := map[string]*CVE{}
	_ = q.consult(ctx, into, cveRecords, func(ctx context.Context) (oldest time.Time, err error) {
		var missing []string
		for _, id := range ids {
			record, fetchedAt := recall[*CVE](q, id)
			if fetchedAt.IsZero() {
				missing = append(missing, id)
			} else if records[id] = record; oldest.IsZero() || fetchedAt.Before(oldest) {
				oldest = fetchedAt
			}
		}
		if len(missing) == 0 {
			return oldest, nil
		}
		fetched, err := q.CVEs.ByID(ctx, missing)
		for id, record := range fetched {
			keep(q, id, record, cveLife)
		}
		maps.Copy(records, fetched)
		return oldest, err
	})
	return records
}

func (q *inquiry) cveAttribution() string {
	if q.Scores {
		return cveAttribution + " EPSS scores are from FIRST.org."
	}
	return cveAttribution
}

// exploitation is what the lists say of some ids. Scores is nil when they are switched off.
type exploitation struct {
	exploited map[string]Exploited
	complete  bool
	scores    map[string]Score
	Findings
}

func (q *inquiry) exploitation(ctx context.Context, ids []string) (known exploitation) {
	// A failure of either is among the checks.
	known.exploited, _, _ = listed[Exploited](ctx, q, &known.Findings, exploitedList, ListExploited, ids...)
	if known.complete = known.checkedAnything(); q.Scores {
		known.scores, _, _ = listed[Score](ctx, q, &known.Findings, scoresList, ListScores, ids...)
	}
	return known
}

func (e exploitation) entry(id string, record *CVE) CVEEntry {
	entry := CVEEntry{ID: id}
	if e.scores != nil {
		entry.Score = new(e.scores[id])
	}
	listing, exploited := e.exploited[id]
	if record != nil {
		entry.Record = &cveRecord{Description: record.Description, State: record.State, Published: stamp(record.Published), Modified: stamp(record.Modified)}
		for _, rating := range slices.Backward(record.Scores) {
			if entry.Record.CVSS, entry.Record.Vector, entry.Record.Severity = &rating, &rating.Vector, &rating.Severity; strings.HasPrefix(rating.Version, "3") {
				entry.Record.V3Score = &rating.Score
			}
		}
		if !exploited && record.Exploited != nil {
			listing, exploited = *record.Exploited, true
		}
	}
	if exploited || e.complete {
		entry.KEV = kevStanding{&exploited, orNil(listing.Added), orNil(listing.Action), orNil(listing.Due)}
	}
	return entry
}

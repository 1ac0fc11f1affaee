package threat

import (
	"cmp"
	"context"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// TypeCVE is the type of the indicators that the CVE feed brings.
const TypeCVE = "CVE"

// DefaultConfidence is that of a record whose source gives none.
const DefaultConfidence = 50

const (
	// Each source beyond the first adds to the mean confidence, up to a bound.
	bonusPerSource, bonusMax, confidenceMax = 7, 20, 100
)

var (
	hexDigits = regexp.MustCompile(`^[0-9a-f]+$`)
	hashTypes = map[int]string{32: "FileHash-MD5", 40: "FileHash-SHA1", 64: "FileHash-SHA256"}
	refang    = strings.NewReplacer("[.]", ".", "(.)", ".", "[:]", ":", "hxxp://", "http://", "hxxps://", "https://")

	indicatorTypes = []string{"IPv4", "IPv6", "domain", "URL", "FileHash-MD5", "FileHash-SHA1", "FileHash-SHA256", TypeCVE}
	indicatorFeed  = source{"threat indicator feed", "threat.sources." + FeedCVEs, 1}
	valueArgument  = argument{
		name: "value", rules: `"type":"string","maxLength":2048`, expected: "one IP address, domain, URL, MD5, SHA-1 or SHA-256 hash, or CVE id", example: "198.51.100.1",
	}
	typeArgument = argument{name: "type", expected: "one of " + strings.Join(indicatorTypes, ", "), example: "domain"}
)

type observed struct{ value, kind string }

// observe gives an indicator its one spelling and its type, which is empty if it has none.
func observe(typed string) observed {
	typed = refang.Replace(Pasted(typed))
	lower := strings.ToLower(typed)
	if address, err := netip.ParseAddr(typed); err == nil {
		if address = address.Unmap().WithZone(""); address.Is4() {
			return observed{address.String(), "IPv4"}
		}
		return observed{address.String(), "IPv6"}
	}
	if address, err := url.Parse(typed); err == nil && address.Scheme != "" && address.Host != "" {
		address.Host, address.Path, address.Fragment = strings.ToLower(address.Host), cmp.Or(address.Path, "/"), ""
		if host, problem := CleanHost(address.Hostname()); problem == "" {
			address.Host = strings.TrimSuffix(host+":"+address.Port(), ":")
		}
		if len(address.String()) <= indicatorBytesMax {
			return observed{address.String(), "URL"}
		}
	}
	switch host, problem := CleanHost(typed); {
	case CleanCVE(typed) != "":
		return observed{CleanCVE(typed), TypeCVE}
	case hexDigits.MatchString(lower) && hashTypes[len(lower)] != "":
		return observed{lower, hashTypes[len(lower)]}
	case problem == "":
		return observed{host, "domain"}
	}
	return observed{}
}

// indicatorBytesMax is what an index can hold.
const indicatorBytesMax = 2048

func readType(as argument, typed string) (string, error) {
	at := slices.IndexFunc(indicatorTypes, func(kind string) bool { return strings.EqualFold(kind, Pasted(typed)) })
	if at < 0 {
		return "", as.invalid("is not a type of indicator")
	}
	return indicatorTypes[at], nil
}

var iocContextTool = tool{
	name: "get_ioc_context", title: "Indicator Context", provider: onLists, price: paid, freeIfAbsent: true, output: schemaOf[indicatorContext](),
	description: "Look an IP address, domain, URL, file hash or CVE id up in the threat feed. Free when it has no record",
	arguments: []argument{
		valueArgument,
		{name: "live", rules: `"type":"boolean"`, optional: true, expected: "whether to look a test fixture's value up like any other", example: "false"},
	},
	read: reading(func(input struct {
		Value string `json:"value"`
		Live  bool   `json:"live"`
	}) (question, error) {
		target := observe(input.Value)
		if target.kind == "" {
			return question{}, valueArgument.invalid("is no kind of indicator")
		}
		return question{slices.Contains(fixtureIPv4s, target.value) && !input.Live, func(ctx context.Context, q *inquiry) (answer, error) {
			batch, err := q.indicators(ctx, []observed{target})
			if err != nil {
				return nil, err
			}
			return &indicatorContext{batch.Results[0], batch.Findings}, nil
		}}, nil
	}),
}

var iocBatchTool = tool{
	name: "get_ioc_batch", title: "Indicator Batch", provider: onLists, price: paid, freeIfAbsent: true, output: schemaOf[indicatorBatch](),
	description: "Look up to 20 indicators up in the threat feed. Free when it has a record of none",
	arguments:   []argument{{name: "values", rules: batchRules, expected: "1 to 20 IP addresses, domains, URLs, hashes or CVE ids", example: `["2001:db8::2"]`}},
	read: reading(func(input struct {
		Values []string `json:"values"`
	}) (question, error) {
		targets, fixture := make([]observed, len(input.Values)), true
		for i, typed := range input.Values {
			targets[i] = observe(typed)
			fixture = fixture && slices.Contains(fixtureIPv6s, targets[i].value)
		}
		if cmp.Or(targets...).kind == "" {
			return question{}, valueArgument.named("values").invalid("has no indicator of any kind")
		}
		return question{fixture, func(ctx context.Context, q *inquiry) (answer, error) { return q.indicators(ctx, targets) }}, nil
	}),
}

// IndicatorEntry is what the feed has on one value.
type IndicatorEntry struct {
	Indicator  string      `json:"indicator,omitzero"`
	Found      *bool       `json:"found"`
	Type       string      `json:"indicator_type,omitzero"`
	Provenance *provenance `json:"provenance,omitzero"`
	Error      string      `json:"error,omitzero"`
}

type provenance struct {
	Sources      []string `json:"sources"`
	Observations int      `json:"observation_count"`
	Confidence   int      `json:"confidence_score"`
	Families     []string `json:"malware_families"`
	Tags         []string `json:"tags"`
	FirstSeen    *string  `json:"first_seen"`
	LastSeen     *string  `json:"last_seen"`
}

type indicatorContext struct {
	IndicatorEntry
	Findings
}

type indicatorBatch struct {
	Requested int              `json:"total_requested"`
	Found     int              `json:"total_found"`
	Results   []IndicatorEntry `json:"results"`
	Findings
}

// readFeed consults the feed, which is as old as its CVE records if those matter. A stale feed still answers.
func (q *inquiry) readFeed(ctx context.Context, into *Findings, withCVEs bool, read func(context.Context) error) error {
	var edition Edition
	if q.consult(ctx, into, indicatorFeed, func(ctx context.Context) (_ time.Time, err error) {
		if withCVEs {
			edition, err = q.Indicators.Ready(ctx)
		}
		if err == nil {
			err = read(ctx)
		}
		if edition.Stale = edition.Stale && err == nil; edition.Stale {
			err = errStale
		}
		return edition.SyncedAt, err
	}) != nil && !edition.Stale {
		return unavailable(indicatorFeed, *into)
	}
	return nil
}

func (q *inquiry) indicators(ctx context.Context, targets []observed) (*indicatorBatch, error) {
	result, values, withCVEs := &indicatorBatch{Requested: len(targets)}, []string{}, false
	for _, target := range targets {
		values, withCVEs = append(values, target.value), withCVEs || target.kind == TypeCVE
	}
	var records []Indicator
	if err := q.readFeed(ctx, &result.Findings, withCVEs, func(ctx context.Context) (err error) {
		records, err = q.Indicators.Find(ctx, values)
		return err
	}); err != nil {
		return nil, err
	}
	for _, target := range targets {
		own := slices.DeleteFunc(slices.Clone(records), func(record Indicator) bool { return record.Value != target.value })
		entry := IndicatorEntry{Indicator: target.value, Found: new(len(own) > 0)}
		if target.kind == "" {
			entry = IndicatorEntry{Error: valueArgument.named("This entry").invalid("is no kind of indicator").Error()}
			result.find(entryInvalid)
		} else if *entry.Found {
			entry.Type, entry.Provenance = target.kind, provenanceOf(own)
			result.Found++
			result.find(indicatorListed.about(target.value))
		}
		result.Results = append(result.Results, entry)
	}
	result.waived = result.Found == 0
	return result, nil
}

func provenanceOf(records []Indicator) *provenance {
	summed := &provenance{Observations: len(records)}
	for _, record := range records {
		summed.Sources, summed.Confidence = append(summed.Sources, record.Source), summed.Confidence+record.Confidence
		if record.Family != "" && !slices.Contains(summed.Families, record.Family) {
			summed.Families = append(summed.Families, record.Family)
		}
	}
	summed.Confidence = min(summed.Confidence/len(records)+min(bonusPerSource*(len(records)-1), bonusMax), confidenceMax)
	summed.FirstSeen = stamp(slices.MinFunc(records, func(a, b Indicator) int { return a.FirstSeen.Compare(b.FirstSeen) }).FirstSeen)
	summed.LastSeen = stamp(slices.MaxFunc(records, func(a, b Indicator) int { return a.LastSeen.Compare(b.LastSeen) }).LastSeen)
	return summed
}

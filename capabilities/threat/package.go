package threat

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agentpay/agentpay/capabilities/threat/internal/lookalike"
	"github.com/agentpay/agentpay/internal/refusal"
)

// The ecosystems.
const (
	NPM  = "npm"
	PyPI = "pypi"
)

const (
	registryLife, advisoriesLife = time.Hour, 15 * time.Minute
	newPackageDays               = 30
	packageNameBytesMax          = 214
)

var (
	packageNames = map[string]*regexp.Regexp{
		NPM:  regexp.MustCompile(`^(@[A-Za-z0-9-][\w.~-]*/[\w-][\w.~-]*|[A-Za-z0-9-][\w.~-]*)$`),
		PyPI: regexp.MustCompile(`^[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?$`),
	}
	exactVersions = map[string]*regexp.Regexp{NPM: regexp.MustCompile(`^\d+\.\d+\.\d+[\w.+-]*$`), PyPI: regexp.MustCompile(`^\d[\w.!+-]*$`)}
	separators    = regexp.MustCompile(`[-_.]+`)
	zeroesAtEnd   = regexp.MustCompile(`(\.0+)+$`)

	ecosystemArgument = argument{name: "ecosystem", expected: "npm or pypi", example: "npm"}
	packageArgument   = argument{name: "name", code: refusal.InvalidPackageName, expected: "one package's name in ASCII, with its @scope/ if it has one", example: "lodash"}
	versionArgument   = argument{name: "version", optional: true, expected: "one exact version, or none for the latest", example: "4.17.21"}
)

var packageTool = tool{
	name: "check_package", title: "Package Check", provider: onLookups, output: schemaOf[packageResult](),
	description: "Vet an npm or PyPI package before installing it: existence, age, malware reports, vulnerabilities and look-alike names",
	arguments:   []argument{ecosystemArgument, packageArgument, versionArgument},
	read: reading(func(input packageTarget) (question, error) {
		target, err := input.clean(packageArgument)
		return question{isFixturePackage(target.Name), func(ctx context.Context, q *inquiry) (answer, error) { return q.vet(ctx, target), nil }}, err
	}),
}

type packageTarget struct {
	Ecosystem string `json:"ecosystem"`
	Name      string `json:"name"`
	Version   string `json:"version"`
}

// clean leaves the name's characters alone, since one that only looks like a known name is another package.
func (t packageTarget) clean(as argument) (packageTarget, error) {
	t.Ecosystem, t.Name, t.Version = strings.ToLower(Pasted(t.Ecosystem)), strings.TrimSpace(t.Name), strings.TrimPrefix(Pasted(t.Version), "v")
	switch form := packageNames[t.Ecosystem]; {
	case form == nil:
		return t, ecosystemArgument.invalid("is not a supported ecosystem")
	case !isFixturePackage(t.Name) && (!form.MatchString(t.Name) || len(t.Name) > packageNameBytesMax):
		return t, as.invalid("is not a valid package name")
	case t.Version != "" && !exactVersions[t.Ecosystem].MatchString(t.Version):
		return t, versionArgument.invalid("is a range, a tag or no version at all")
	}
	return t, nil
}

// PyPIName is the form in which two spellings of a Python package are equal.
func PyPIName(name string) string { return strings.ToLower(separators.ReplaceAllString(name, "-")) }

type packageResult struct {
	Ecosystem        string          `json:"ecosystem"`
	Name             string          `json:"name"`
	CanonicalName    string          `json:"canonical_name"`
	VersionRequested *string         `json:"version_requested"`
	VersionChecked   *string         `json:"version_checked"`
	Exists           *bool           `json:"exists"`
	VersionExists    *bool           `json:"version_exists"`
	FirstPublished   *string         `json:"first_published"`
	AgeDays          *int            `json:"age_days"`
	Latest           *string         `json:"latest_version"`
	LatestPublished  *string         `json:"latest_published"`
	Malicious        *bool           `json:"reported_malicious"`
	Reports          []string        `json:"malicious_reports"`
	Vulnerabilities  []vulnerability `json:"vulnerabilities"`
	Omitted          int             `json:"vulnerabilities_omitted"`
	LookalikeOf      *string         `json:"lookalike_of"`
	LookalikePattern *string         `json:"lookalike_pattern"`
	Deprecated       *bool           `json:"deprecated"`
	Deprecation      *string         `json:"deprecation_message"`
	InstallScripts   []string        `json:"install_scripts"`
	Cached           bool            `json:"cached"`
	Note             string          `json:"note"`
	Attribution      string          `json:"attribution"`
	Findings
}

type vulnerability struct {
	ID       string  `json:"id"`
	Severity *string `json:"severity"`
	Vector   *string `json:"cvss_vector"`
}

func (q *inquiry) vet(ctx context.Context, target packageTarget) *packageResult {
	name := target.Name
	if target.Ecosystem == PyPI && !q.fixture {
		name = PyPIName(name)
	}
	result := &packageResult{
		Ecosystem: target.Ecosystem, Name: target.Name, CanonicalName: name, VersionRequested: orNil(target.Version),
		Note: "Reports can be mistaken, and a package with none can still do harm.",
		Attribution: "Registry data from npm or PyPI. Advisories through OSV.dev, from OpenSSF Malicious Packages (Apache-2.0) " +
			"and the GitHub and PyPI Advisory Databases (CC-BY-4.0).",
	}
	var record *Package
	err := q.consult(ctx, &result.Findings, fromSetting("package registry", target.Ecosystem), func(ctx context.Context) (fetchedAt time.Time, err error) {
		record, fetchedAt, err = remember(q, target.Ecosystem+name, lasting[*Package](registryLife), func() (*Package, error) { return q.Registries[target.Ecosystem].Package(ctx, name) })
		result.Cached = !fetchedAt.IsZero()
		return fetchedAt, err
	})
	version := target.Version
	if err == nil {
		version = result.describe(q, record, version)
	}
	q.addAdvisories(ctx, result, version, version == "" && err != nil)

	more := q.moreNames(ctx, &result.Findings)
	like, pattern := lookalike.Package(name, target.Ecosystem, map[string][]string{NPM: more.NPM, PyPI: more.PyPI}[target.Ecosystem])
	result.LookalikeOf, result.LookalikePattern = orNil(like), orNil(pattern)
	if like != "" && slices.Contains(result.Reasons, packageNew) {
		result.find(packageNewLookalike)
	} else if like != "" {
		result.find(packageLookalike)
	}
	if like != "" && err == nil && record != nil && record.Created.IsZero() {
		result.Checks = append(result.Checks, Check{
			Source: "package age", Result: resultSkipped, CheckedAt: *stamp(q.now),
			Detail: "the registry gives no dates, so it is not known whether this look-alike is new",
		})
	}
	return result
}

// describe adds the registry's word, and returns the version whose advisories count, or none if any version's do.
func (r *packageResult) describe(q *inquiry, record *Package, wanted string) string {
	if r.Exists = new(record != nil); record == nil {
		r.find(packageMissing)
		return wanted
	}
	if !record.Created.IsZero() {
		r.FirstPublished, r.AgeDays = stamp(record.Created), new(q.daysSince(record.Created))
	}
	r.Latest, r.LatestPublished = &record.Latest, stamp(record.Releases[record.Latest].Published)
	version := spelledAsIn(record, cmp.Or(wanted, record.Latest), r.Ecosystem)
	release, exists := record.Releases[version]
	if r.VersionExists = new(exists || q.fixture); exists {
		r.Deprecated, r.Deprecation, r.InstallScripts = new(release.Deprecation != ""), orNil(release.Deprecation), release.InstallScripts
	}
	for _, each := range []struct {
		holds  bool
		reason Reason
	}{
		{!*r.VersionExists, versionMissing}, {r.AgeDays != nil && *r.AgeDays < newPackageDays, packageNew}, {release.Deprecation != "", packageDeprecated},
		{len(release.InstallScripts) > 0, packageScripts}, {record.Held, packageHeld},
	} {
		if each.holds {
			r.find(each.reason)
		}
	}
	if record.Held {
		return wanted
	}
	return version
}

// spelledAsIn allows for pip, to which 2.0 and 2.0.0 are one version.
func spelledAsIn(record *Package, version, ecosystem string) string {
	if _, exact := record.Releases[version]; !exact && ecosystem == PyPI {
		for listed := range record.Releases {
			if strings.EqualFold(zeroesAtEnd.ReplaceAllString(listed, ""), zeroesAtEnd.ReplaceAllString(version, "")) {
				return listed
			}
		}
	}
	return version
}

// addAdvisories asks about every version if it is given none. VersionUnknown says that the registry could not name the latest.
func (q *inquiry) addAdvisories(ctx context.Context, result *packageResult, version string, versionUnknown bool) {
	from := fromSetting("malware and vulnerability reports", "osv")
	result.VersionChecked = orNil(version)
	var advisories []Advisory
	if q.consult(ctx, &result.Findings, from, func(ctx context.Context) (fetchedAt time.Time, err error) {
		advisories, fetchedAt, err = remember(q, result.Ecosystem+result.CanonicalName+" "+version, lasting[[]Advisory](advisoriesLife), func() ([]Advisory, error) {
			return q.Advisories.Against(ctx, result.Ecosystem, result.CanonicalName, version)
		})
		return fetchedAt, err
	}) == nil {
		result.Malicious = new(false)
	}
	var seen []string
	// One flaw often has several ids. GHSA's sort first, and have a severity.
	for _, advisory := range slices.SortedFunc(slices.Values(advisories), func(a, b Advisory) int { return cmp.Compare(a.ID, b.ID) }) {
		names := append([]string{advisory.ID}, advisory.Aliases...)
		switch database, _, _ := strings.Cut(advisory.ID, "-"); {
		case database == "MAL" && versionUnknown && advisory.SomeVersions:
			// A report on one old version must not condemn a sound package.
			result.Reports = append(result.Reports, advisory.ID)
			result.find(packageSomeMalicious)
		case database == "MAL":
			result.Malicious, result.Reports = new(true), append(result.Reports, advisory.ID)
			result.Reasons = slices.Insert(slices.DeleteFunc(result.Reasons, func(r Reason) bool { return r == packageMalicious }), 0, packageMalicious)
		case database != "GHSA" && database != "PYSEC":
			result.Omitted++ // Only those two have licences that are known to allow showing them.
		case !slices.ContainsFunc(names, func(name string) bool { return slices.Contains(seen, name) }):
			seen = append(seen, names...)
			result.Vulnerabilities = append(result.Vulnerabilities, vulnerability{advisory.ID, orNil(advisory.Severity), orNil(advisory.Vector)})
			if !versionUnknown {
				result.find(packageVulnerable)
			}
		}
	}
	if slices.Contains(result.Reasons, packageSomeMalicious) && !slices.Contains(result.Reasons, packageMalicious) {
		result.Malicious = nil
	}
}

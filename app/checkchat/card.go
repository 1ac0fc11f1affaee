package checkchat

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agentpay/agentpay/internal/clip"
)

const targetRunesMax, fieldBytesMax, listedValuesMax = 48, 280, 5

// Field is one of the facts of a result that a person looks for first.
type Field struct {
	Label string `json:"label"`
	Value string `json:"value"`
}

// card says which arguments are a tool's target, and gives its key fields as labels and paths in turn.
type card struct {
	target string
	fields []string
}

var cards = map[string]card{
	"check_wallet_sanctions": {"address", []string{"Listed", "listed", "Listed as", "matches.sdn_name", "Programs", "matches.programs"}},
	"check_wallet_age": {"address", []string{
		"Chain", "chain", "First seen", "first_seen", "Age in days", "age_days", "Contract", "is_contract", "Delegates to", "delegate_address",
	}},
	"check_domain_age": {"domain", []string{
		"Registered", "registration_date", "Age in days", "age_days", "Expires", "expiration_date", "Registrar", "registrar",
	}},
	"check_hostname_reputation": {"hostname", []string{"Lists", "sources.name", "Resembles", "lookalike_of", "List synced", "list_synced_at"}},
	"check_package": {"ecosystem name version", []string{
		"Exists", "exists", "Version", "version_checked", "Age in days", "age_days", "Reported malicious", "reported_malicious",
		"Vulnerabilities", "vulnerabilities.id", "Resembles", "lookalike_of", "Deprecated", "deprecation_message",
	}},
	"get_ioc_context": {"value", []string{
		"In the feed", "found", "Type", "indicator_type", "Confidence", "provenance.confidence_score",
		"Malware", "provenance.malware_families", "Last seen", "provenance.last_seen",
	}},
	"get_ioc_batch": {"values", []string{"Asked about", "total_requested", "In the feed", "total_found"}},
	"get_cve_details": {"cve_id", []string{
		"Severity", "nvd.severity", "CVSS", "nvd.cvss.score", "EPSS", "epss.score", "Known exploited", "cisa_kev.is_known_exploited",
		"Published", "nvd.published", "Summary", "nvd.description",
	}},
	"get_cve_batch":      {"cve_ids", []string{"Asked about", "total_requested", "Found", "total_found"}},
	"get_cve_by_product": {"vendor product version", []string{"Found", "total_found", "CVEs", "cves.cve_id"}},
	"get_threat_actor_profile": {"actor_name", []string{
		"Group", "actor_name", "ATT&CK id", "attack_group_id", "Aliases", "aliases", "Software", "associated_software.name",
	}},
}

var (
	// opaque is an address or a hash, which people know by its two ends.
	opaque    = regexp.MustCompile(`^[0-9A-Za-z:]{26,}$`)
	timestamp = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)T[\d:.]+Z$`)
)

func targetOf(tool string, arguments json.RawMessage) string {
	var given any
	_ = json.Unmarshal(arguments, &given) // They are always JSON.
	var parts []string
	for name := range strings.FieldsSeq(cards[tool].target) {
		if values := valuesAt(given, name); len(values) > 0 {
			parts = append(parts, listOf(values, 1, shorten))
		}
	}
	return strings.Join(parts, " ")
}

// fieldsOf leaves out a field that is null, since that is not known and must not read as "no".
func fieldsOf(tool string, result json.RawMessage) (fields []Field) {
	var found any
	_ = json.Unmarshal(result, &found) // It has been read once already.
	for pair := range slices.Chunk(cards[tool].fields, 2) {
		if values := valuesAt(found, pair[1]); len(values) > 0 {
			fields = append(fields, Field{pair[0], listOf(values, listedValuesMax, brief)})
		}
	}
	return fields
}

// valuesAt follows a dotted path, through every item of a list.
func valuesAt(value any, path string) (values []string) {
	switch value := value.(type) {
	case map[string]any:
		name, rest, _ := strings.Cut(path, ".")
		return valuesAt(value[name], rest)
	case []any:
		for _, item := range value {
			values = append(values, valuesAt(item, path)...)
		}
	case string:
		return []string{value}
	case float64:
		return []string{strconv.FormatFloat(value, 'f', -1, 64)}
	case bool:
		if value {
			return []string{"Yes"}
		}
		return []string{"No"}
	}
	return values
}

func listOf(values []string, most int, show func(string) string) string {
	var shown []string
	for _, value := range values[:min(len(values), most)] {
		shown = append(shown, show(value))
	}
	if len(values) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(values)-most)
	}
	return strings.Join(shown, ", ")
}

func brief(value string) string {
	if opaque.MatchString(value) {
		return shorten(value)
	}
	return clip.Bytes(timestamp.ReplaceAllString(value, "$1"), fieldBytesMax)
}

// shorten keeps both ends, since the end of a hostname is what says whose it is.
func shorten(target string) string {
	switch runes := []rune(target); {
	case opaque.MatchString(target):
		return target[:6] + "…" + target[len(target)-4:]
	case len(runes) > targetRunesMax:
		return string(runes[:targetRunesMax/2]) + "…" + string(runes[len(runes)-targetRunesMax/2:])
	}
	return target
}

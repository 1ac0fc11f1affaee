package threatlists

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentpay/agentpay/capabilities/threat"
)

const (
	toleranceDefault = 3
	// Each of these names is compared with every one that is checked.
	brandsMax, popularMax = 2000, 20_000
	scoreColumns          = 3
)

func readJSON(text io.Reader, into any) error {
	err := json.UnmarshalRead(io.LimitReader(text, heldBytesMax), into, json.MatchCaseInsensitiveNames(true), jsontext.AllowInvalidUTF8(true))
	if wrong, is := errors.AsType[*json.SemanticError](err); is {
		return fmt.Errorf("it is JSON of another shape: the value at %.80q should be %s", cmp.Or(string(wrong.JSONPointer), "/"), kindOf(wrong.GoType))
	} else if broken, is := errors.AsType[*jsontext.SyntacticError](err); is {
		return fmt.Errorf("it is not valid JSON at byte %d: %w", broken.ByteOffset, broken.Err)
	}
	return err
}

// kindOf names a Go type as JSON would.
func kindOf(wanted reflect.Type) string {
	kinds := map[reflect.Kind]string{reflect.String: "a string", reflect.Int: "a whole number with no quotes", reflect.Slice: "an array", reflect.Array: "an array"}
	if wanted == nil {
		return "of another type"
	}
	return cmp.Or(kinds[wanted.Kind()], "an object")
}

// hostsIn drops what is not a bare host.
func hostsIn(lists ...[]string) (hosts []string) {
	for _, entry := range slices.Concat(lists...) {
		if host, problem := threat.CleanHost(entry); problem == "" {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// Phishing reads eth-phishing-detect's config.json, in either spelling.
func Phishing(text io.Reader) (threat.List, error) {
	config := struct {
		Tolerance                                             int
		Fuzzylist, Whitelist, Allowlist, Blacklist, Blocklist []string
	}{Tolerance: toleranceDefault}
	if err := readJSON(text, &config); err != nil {
		return threat.List{}, err
	}
	list := threat.List{Entries: map[string]any{}}
	for _, entry := range slices.Concat(config.Blacklist, config.Blocklist) {
		// An entry keeps its path, since cutting that off would block a whole shared site. A query does the same job.
		if host, page, problem := threat.ReadLink(strings.TrimPrefix(entry, "*.")); problem == "" && !strings.ContainsAny(entry, "?#") {
			list.Entries[strings.TrimSuffix(host+"/"+page, "/")] = threat.Blocked
		} else {
			list.Unread = append(list.Unread, entry)
		}
	}
	if len(list.Entries) == 0 || len(config.Fuzzylist) > brandsMax {
		return list, fmt.Errorf("it must have hosts in blacklist or blocklist, and at most %d in fuzzylist", brandsMax)
	}
	for _, host := range hostsIn(config.Whitelist, config.Allowlist) {
		list.Entries[host] = threat.Allowed
	}
	list.Entries[threat.KeyWhole] = threat.Fuzzy{Domains: hostsIn(config.Fuzzylist), Tolerance: config.Tolerance}
	return list, nil
}

// Exploited reads CISA's catalogue.
func Exploited(text io.Reader) (threat.List, error) {
	var catalogue struct {
		DateReleased    string
		Count           int
		Vulnerabilities []struct{ CveID, DateAdded, RequiredAction, DueDate string }
	}
	if err := readJSON(text, &catalogue); err != nil {
		return threat.List{}, err
	}
	if catalogue.Count != len(catalogue.Vulnerabilities) {
		return threat.List{}, fmt.Errorf("it has %d entries and says that it has %d", len(catalogue.Vulnerabilities), catalogue.Count)
	}
	list := threat.List{Published: threat.ReadTime(catalogue.DateReleased), Entries: map[string]any{}}
	for _, each := range catalogue.Vulnerabilities {
		id := threat.CleanCVE(each.CveID)
		if id == "" {
			return list, errors.New("an entry has no valid cveID")
		}
		list.Entries[id] = threat.Exploited{Added: each.DateAdded, Action: each.RequiredAction, Due: each.DueDate}
	}
	return list, nil
}

// Scores reads the daily EPSS file.
func Scores(text io.Reader) (threat.List, error) {
	buffered := bufio.NewReader(io.LimitReader(text, heldBytesMax))
	list := threat.List{Entries: map[string]any{}}
	if start, _ := buffered.Peek(1); string(start) == "#" {
		comment, _ := buffered.ReadString('\n') // A file of one line has no entries.
		_, date, _ := strings.Cut(comment, "score_date:")
		list.Published = threat.ReadTime(strings.Trim(date, ", \r\n"))
	}
	return list, eachRow(buffered, scoreColumns, func(row []string) error {
		score, scoreErr := strconv.ParseFloat(row[1], 64)
		percentile, err := strconv.ParseFloat(row[2], 64)
		switch isShare := func(value float64) bool { return value >= 0 && value <= 1 }; {
		case row[0] == "cve":
		case threat.CleanCVE(row[0]) == "" || scoreErr != nil || err != nil || !isShare(score) || !isShare(percentile):
			return fmt.Errorf("the row of %.40q is not a CVE id and two numbers from 0 to 1", row[0])
		default:
			list.Entries[threat.CleanCVE(row[0])] = threat.Score{Score: &score, Percentile: &percentile}
		}
		return nil
	})
}

// Registries reads IANA's list of RDAP servers.
func Registries(text io.Reader) (threat.List, error) {
	var bootstrap struct {
		Publication string
		Services    [][2][]string
	}
	err := readJSON(text, &bootstrap)
	list := threat.List{Published: threat.ReadTime(bootstrap.Publication), Entries: map[string]any{}}
	for _, service := range bootstrap.Services {
		for _, domain := range service[0] {
			for _, server := range service[1] {
				if domain = strings.ToLower(domain); IsURL(server) && (list.Entries[domain] == nil || strings.HasPrefix(server, "https:")) {
					list.Entries[domain] = server
				}
			}
		}
	}
	return list, err
}

// Names reads the operator's own brands and popular packages.
func Names(text io.Reader) (threat.List, error) {
	var names threat.Names
	if err := readJSON(text, &names); err != nil {
		return threat.List{}, err
	}
	switch brands := hostsIn(names.Brands); {
	case len(brands) < len(names.Brands):
		return threat.List{}, errors.New("each of brands must be a bare domain, such as example.com")
	case len(brands) > brandsMax || max(len(names.NPM), len(names.PyPI)) > popularMax || len(brands)+len(names.NPM)+len(names.PyPI) == 0:
		return threat.List{}, fmt.Errorf("it must have up to %d brands, or up to %d names under npm or pypi", brandsMax, popularMax)
	default:
		names.Brands = brands
	}
	for i, name := range names.PyPI {
		names.PyPI[i] = threat.PyPIName(name)
	}
	return threat.List{Entries: map[string]any{threat.KeyWhole: names}}, nil
}

// Scams reads an array of EVM addresses, as ScamSniffer's address.json is.
func Scams(text io.Reader) (threat.List, error) {
	var addresses []string
	err := readJSON(text, &addresses)
	list := threat.List{Entries: map[string]any{}}
	for _, address := range addresses {
		if plain := threat.Pasted(address); common.IsHexAddress(plain) {
			list.Entries[strings.ToLower(common.HexToAddress(plain).Hex())] = threat.Blocked
		} else {
			list.Unread = append(list.Unread, address)
		}
	}
	return list, err
}

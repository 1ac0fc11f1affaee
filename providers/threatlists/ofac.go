package threatlists

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/agentpay/agentpay/capabilities/threat"
)

const walletLabel = "Digital Currency Address - "

// Sanctions reads any of the SDN list's three forms. Comments is called only for the CSV, which continues in a second file.
func Sanctions(comments func(Parser) (threat.List, error)) Parser {
	return func(text io.Reader) (threat.List, error) {
		buffered := bufio.NewReader(text)
		if start, _ := buffered.Peek(512); !bytes.HasPrefix(bytes.TrimSpace(start), []byte("<")) { // A short file is judged below.
			return sanctionsCSV(buffered, comments)
		}
		return sanctionsXML(buffered)
	}
}

func listOf(published time.Time, sanctions []threat.Sanction) threat.List {
	list := threat.List{Published: published, Entries: map[string]any{}}
	for _, each := range sanctions {
		each.Address = strings.TrimSpace(each.Address)
		key := strings.ToLower(threat.AddressKey(each.Address))
		same, _ := list.Entries[key].([]threat.Sanction)
		if key != "" && !slices.ContainsFunc(same, func(other threat.Sanction) bool {
			return other.UID == each.UID && other.Currency == each.Currency && other.Address == each.Address
		}) {
			list.Entries[key] = append(same, each)
		}
	}
	return list
}

// sdnFile gathers what either XML form says, one element at a time.
type sdnFile struct {
	published       time.Time
	stated, entries int
	tickers         map[string]string
	// programs has an entry for each party with an address.
	programs  map[string][]string
	sanctions []threat.Sanction
}

func sanctionsXML(text io.Reader) (threat.List, error) {
	decoder, root := xml.NewDecoder(text), ""
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil } // Only names could be misread.
	file := &sdnFile{tickers: map[string]string{}, programs: map[string][]string{}}
	for {
		token, err := decoder.Token()
		if start, isStart := token.(xml.StartElement); isStart {
			if root = cmp.Or(root, start.Name.Local); root != "sdnList" && root != "Sanctions" {
				return threat.List{}, fmt.Errorf("it begins with <%.40s>, and is not the SDN list", root)
			}
			err = file.read(decoder, start)
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return threat.List{}, err
		}
	}
	if root == "sdnList" && file.entries != file.stated {
		return threat.List{}, fmt.Errorf("it has %d entries and says that it has %d", file.entries, file.stated)
	}
	for i, each := range file.sanctions {
		file.sanctions[i].Programs = file.programs[each.UID]
	}
	return listOf(file.published, file.sanctions), nil
}

func decoding[Element any](decoder *xml.Decoder, start xml.StartElement, take func(Element)) error {
	var element Element
	err := decoder.DecodeElement(&element, &start)
	take(element)
	return err
}

func (f *sdnFile) read(decoder *xml.Decoder, start xml.StartElement) error {
	switch start.Name.Local {
	case "publshInformation":
		return decoding(decoder, start, func(header struct {
			Date  string `xml:"Publish_Date"`
			Count int    `xml:"Record_Count"`
		}) {
			f.published, _ = time.Parse("01/02/2006", header.Date) // Then it has no date.
			f.stated = header.Count
		})
	case "sdnEntry":
		return decoding(decoder, start, f.addEntry)
	case "DateOfIssue":
		return decoding(decoder, start, func(date struct{ Year, Month, Day int }) {
			f.published, _ = time.Parse("2006 1 2", fmt.Sprint(date.Year, date.Month, date.Day)) // Then it has no date.
		})
	case "FeatureType":
		return decoding(decoder, start, func(kind struct {
			ID    string `xml:",attr"`
			Label string `xml:",chardata"`
		}) {
			if ticker, isWallet := strings.CutPrefix(kind.Label, walletLabel); isWallet {
				f.tickers[kind.ID] = ticker
			}
		})
	case "DistinctParty":
		return decoding(decoder, start, f.addParty)
	case "SanctionsEntry":
		return decoding(decoder, start, f.addPrograms)
	}
	return nil
}

func (f *sdnFile) addEntry(entry struct {
	UID      string   `xml:"uid"`
	First    string   `xml:"firstName"`
	Last     string   `xml:"lastName"`
	Programs []string `xml:"programList>program"`
	IDs      []struct {
		Type   string `xml:"idType"`
		Number string `xml:"idNumber"`
	} `xml:"idList>id"`
}) {
	f.entries++
	for _, id := range entry.IDs {
		if ticker, isWallet := strings.CutPrefix(id.Type, walletLabel); isWallet {
			f.programs[entry.UID] = entry.Programs
			f.sanctions = append(f.sanctions, threat.Sanction{Name: strings.TrimSuffix(entry.Last+", "+entry.First, ", "), Currency: ticker, UID: entry.UID, Address: id.Number})
		}
	}
}

func (f *sdnFile) addParty(party struct {
	FixedRef string `xml:",attr"`
	Aliases  []struct {
		Primary string `xml:",attr"`
		Names   []struct {
			DocNameStatusID string   `xml:",attr"`
			Parts           []string `xml:"DocumentedNamePart>NamePartValue"`
		} `xml:"DocumentedName"`
	} `xml:"Profile>Identity>Alias"`
	Features []struct {
		FeatureTypeID string   `xml:",attr"`
		Details       []string `xml:"FeatureVersion>VersionDetail"`
	} `xml:"Profile>Feature"`
}) {
	var name string
	for _, alias := range party.Aliases {
		for _, each := range alias.Names {
			if alias.Primary == "true" && each.DocNameStatusID == "1" {
				name = strings.Join(each.Parts, ", ")
			}
		}
	}
	for _, feature := range party.Features {
		for _, address := range feature.Details {
			if ticker := f.tickers[feature.FeatureTypeID]; ticker != "" {
				f.programs[party.FixedRef] = []string{}
				f.sanctions = append(f.sanctions, threat.Sanction{Name: name, Currency: ticker, UID: party.FixedRef, Address: address})
			}
		}
	}
}

func (f *sdnFile) addPrograms(entry struct {
	ProfileID string `xml:",attr"`
	Measures  []struct {
		SanctionsTypeID string `xml:",attr"`
		Comment         string
	} `xml:"SanctionsMeasure"`
}) {
	for _, measure := range entry.Measures {
		if programs, wanted := f.programs[entry.ProfileID]; wanted && measure.SanctionsTypeID == "1" && !slices.Contains(programs, measure.Comment) {
			f.programs[entry.ProfileID] = append(programs, measure.Comment)
		}
	}
}

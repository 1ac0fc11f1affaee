package jobs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"codeberg.org/go-pdf/fpdf"
	"golang.org/x/image/font/gofont/gobold"
	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/image/font/sfnt"

	"github.com/agentpay/agentpay/capabilities/threat"
	"github.com/agentpay/agentpay/internal/clip"
)

// Lengths are in millimetres, and sizes in points.
const (
	margin, statusWidth, idWidth                = 20.0, 24.0, 36.0
	titleSize, headingSize, bodySize, smallSize = 20.0, 13.0, 10.0, 8.5
	lineHeightPerPoint                          = 0.48

	shownCVEsMax, descriptionBytesMax = 25, 300
	typeface                          = "Go"
)

type colour struct{ r, g, b int }

var (
	ink, faint   = colour{25, 30, 40}, colour{95, 100, 110}
	statusColour = map[threat.Status]colour{threat.Flagged: {185, 30, 30}, threat.Unknown: {160, 100, 0}, threat.NoFlags: faint}
	statusWord   = map[threat.Status]string{threat.Flagged: "Flagged", threat.Unknown: "Unknown", threat.NoFlags: "No flags"}
)

type page struct {
	*fpdf.Fpdf
	glyphs *sfnt.Font
}

// typeset puts the checks' own verdicts before anything that a model wrote, and ends with what could not be checked.
func typeset(made report) ([]byte, error) {
	glyphs, err := sfnt.Parse(goregular.TTF)
	if err != nil {
		return nil, err
	}
	p := page{fpdf.New("P", "mm", "A4", ""), glyphs}
	// The library writes into the fonts that it is given.
	p.AddUTF8FontFromBytes(typeface, "", slices.Clone(goregular.TTF))
	p.AddUTF8FontFromBytes(typeface, "B", slices.Clone(gobold.TTF))
	p.SetMargins(margin, margin, margin)
	p.SetCellMargin(0)
	p.SetTitle(p.printable(made.Title), true)
	p.SetCreationDate(made.CheckedAt)
	p.SetFooterFunc(func() {
		p.SetXY(margin, -margin*0.7)
		p.style("", smallSize, faint)
		p.Cell(0, 4, fmt.Sprintf("AgentPay · %s · page %d", made.RequestID, p.PageNo()))
	})
	p.AddPage()

	p.write("B", titleSize, ink, made.Title)
	p.write("", bodySize, faint, fmt.Sprintf("Checked on %s: %d flagged, %d unknown, %d with no flags.",
		made.CheckedAt.Format("2 January 2006 at 15:04 UTC"), made.Counts[threat.Flagged], made.Counts[threat.Unknown], made.Counts[threat.NoFlags]))
	p.write("", smallSize, faint, "Unknown means that a check did not finish. No flags means only that the sources knew of no problem.")
	p.heading("Results")
	var credits []string
	for _, each := range made.Items {
		credits = append(credits, p.item(each)...)
	}
	if made.WriteUp != nil {
		p.heading("Write-up")
		p.write("", smallSize, faint, "The model "+made.WriteUp.Model+" wrote this from the results above. It can be wrong, and where they differ the results hold.")
		p.Ln(2)
		p.write("", bodySize, ink, made.WriteUp.Text)
	}
	p.unfinished(made.Items)
	p.Ln(4)
	slices.Sort(credits)
	p.write("", smallSize, faint, strings.TrimSpace(strings.Join(slices.Compact(credits), " ")))

	var file bytes.Buffer
	err = p.Output(&file)
	return file.Bytes(), err
}

// item returns the credit that its sources ask for.
func (p page) item(each item) (credits []string) {
	p.Ln(2.5)
	p.labelled(margin, statusWidth, statusColour[each.Status], statusWord[each.Status], func() {
		p.write("B", bodySize, ink, each.Subject)
		listed := false
		for _, part := range each.Parts {
			var found exposure
			_ = json.Unmarshal(part.Result, &found) // Other checks have none of these fields.
			credits, listed = append(credits, found.Attribution), listed || len(found.CVEs) > 0
			p.exposure(found)
		}
		if !listed && len(each.Reasons) > 0 {
			p.write("", smallSize, ink, strings.Join(reasonsOf(each), "\n"))
		}
	})
	return credits
}

type exposure struct {
	Attribution string
	Found       *int `json:"total_found"`
	CVEs        []struct {
		ID          string `json:"cve_id"`
		Description string
		CVSS        *threat.CVSS
		Exploited   bool `json:"is_known_exploited"`
	}
}

func (p page) exposure(found exposure) {
	if found.Found == nil {
		return
	}
	count := fmt.Sprintf("CVEs on record: %d.", *found.Found)
	if *found.Found > shownCVEsMax {
		count += fmt.Sprintf(" These are the %d most urgent, and the JSON file has up to 200.", shownCVEsMax)
	}
	p.write("", smallSize, faint, count)
	for _, cve := range found.CVEs[:min(len(found.CVEs), shownCVEsMax)] {
		rating, tone := "Not rated.", ink
		if cve.CVSS != nil {
			rating = fmt.Sprintf("CVSS %.1f, %s.", cve.CVSS.Score, strings.ToLower(cve.CVSS.Severity))
		}
		if cve.Exploited {
			rating, tone = "Known to be exploited. "+rating, statusColour[threat.Flagged]
		}
		p.Ln(1)
		p.labelled(margin+statusWidth, idWidth, tone, cve.ID, func() {
			p.write("", smallSize, ink, rating+" "+clip.Bytes(strings.Join(strings.Fields(cve.Description), " "), descriptionBytesMax))
		})
	}
}

func (p page) unfinished(items []item) {
	items = slices.DeleteFunc(slices.Clone(items), func(each item) bool { return each.Status != threat.Unknown && each.Unchecked == nil })
	if len(items) > 0 {
		p.heading("Not fully checked")
	}
	for _, each := range items {
		p.write("B", bodySize, ink, each.Subject)
		if each.Unchecked == nil {
			each.Unchecked = reasonsOf(each)
		}
		p.write("", smallSize, ink, strings.Join(each.Unchecked, "\n"))
		p.Ln(1.5)
	}
}

// labelled sets a label in a column, and the body to its right.
func (p page) labelled(left, width float64, tone colour, label string, body func()) {
	p.keepRoom(12)
	p.SetX(left)
	p.style("B", smallSize, tone)
	p.Cell(width, smallSize*lineHeightPerPoint, p.printable(label))
	p.SetLeftMargin(left + width)
	body()
	p.SetLeftMargin(left)
	p.SetX(left)
}

func (p page) heading(title string) {
	p.Ln(6)
	p.keepRoom(25)
	p.write("B", headingSize, ink, title)
	p.Ln(1)
}

// keepRoom turns the page rather than part a label from its text.
func (p page) keepRoom(height float64) {
	if _, pageHeight := p.GetPageSize(); p.GetY()+height > pageHeight-margin {
		p.AddPage()
	}
}

func (p page) style(weight string, size float64, tone colour) {
	p.SetFont(typeface, weight, size)
	p.SetTextColor(tone.r, tone.g, tone.b)
}

func (p page) write(weight string, size float64, tone colour, words string) {
	p.style(weight, size, tone)
	p.MultiCell(0, size*lineHeightPerPoint, p.printable(words), "", "L", false)
}

// printable shows a character that the typeface lacks, or that is invisible, as a mark, so that no two subjects print alike unnoticed.
func (p page) printable(words string) string {
	return strings.Map(func(character rune) rune {
		switch glyph, _ := p.glyphs.GlyphIndex(nil, character); { // An error gives no glyph.
		case character == '\n':
			return character
		case unicode.IsSpace(character):
			return ' '
		case glyph == 0 || !unicode.IsPrint(character):
			return unicode.ReplacementChar
		}
		return character
	}, words)
}

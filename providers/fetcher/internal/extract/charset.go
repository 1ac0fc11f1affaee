package extract

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/gogs/chardet"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

const (
	// sniffBytesMax is far past the 1,024 bytes that the standard allows, since real pages declare late.
	sniffBytesMax = 64 << 10
	// guessConfidenceMin is the detector's score, out of 100, below which its guess is no better than ours.
	guessConfidenceMin = 30
)

var declaredCharset = regexp.MustCompile(`(?i)<(?:meta\b[^>]*?charset|\?xml\b[^>]*?encoding)\s*=\s*["']?\s*([\w.:-]+)`)

func decode(body []byte, contentType string, kind kind) string {
	decoded, err := encodingOf(body, contentType, kind).NewDecoder().Bytes(body)
	if err != nil {
		decoded = body
	}
	return strings.TrimPrefix(string(decoded), "\ufeff")
}

// encodingOf trusts, in order: a byte order mark, the header, the document's own declaration, and the bytes.
func encodingOf(body []byte, contentType string, kind kind) encoding.Encoding {
	if stated, _, certain := charset.DetermineEncoding(body, contentType); certain {
		return stated
	}
	head := body[:min(len(body), sniffBytesMax)]
	if kind == htmlPage || kind == xmlText {
		if declaration := declaredCharset.FindSubmatch(head); declaration != nil {
			// A declaration that could be read as ASCII is not in UTF-16, whatever it says.
			if declared, name := charset.Lookup(string(declaration[1])); declared != nil && !strings.HasPrefix(name, "utf-16") {
				return declared
			}
		}
	}
	if mostlyUTF8(body) {
		return unicode.UTF8
	}
	detector := chardet.NewTextDetector()
	if kind == htmlPage {
		detector = chardet.NewHtmlDetector()
	}
	if guess, err := detector.DetectBest(head); err == nil && guess.Confidence >= guessConfidenceMin {
		if guessed, _ := charset.Lookup(strings.Replace(guess.Charset, "GB-", "GB", 1)); guessed != nil {
			return guessed
		}
	}
	return charmap.Windows1252
}

// mostlyUTF8 forgives a few stray bytes, which would otherwise garble every other character on the page.
func mostlyUTF8(body []byte) bool {
	const soundPerBrokenMin = 4
	sound, broken := 0, 0
	for len(body) > 0 {
		character, size := utf8.DecodeRune(body)
		if size > 1 {
			sound++
		} else if character == utf8.RuneError {
			broken++
		}
		body = body[size:]
	}
	return sound >= broken*soundPerBrokenMin
}

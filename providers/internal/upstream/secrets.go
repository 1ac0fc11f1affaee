package upstream

import (
	"bytes"
	"fmt"
	"net/url"
	"strings"

	"github.com/agentpay/agentpay/internal/strictjson"
)

const (
	messageRunesMax = 500
	// scrubbedBytesMin spares results from a placeholder key such as "none". Messages are redacted whatever its length.
	scrubbedBytesMin = 8
	redacted         = "[redacted]"
)

// Secrets are what a provider is sent and must never send back through us.
type Secrets []string

func (s Server) secrets() Secrets { return Secrets{s.APIKey} }

// Redact shortens an upstream's words and removes the key from them.
func (s Server) Redact(message string) string { return s.secrets().Redact(message) }

// Scrub removes the secrets from a body, as they are and as JSON or a URL would spell them.
func (s Secrets) Scrub(body []byte) []byte { return s.remove(body, scrubbedBytesMin) }

// Redact shortens an upstream's words and removes the secrets from them.
func (s Secrets) Redact(message string) string {
	return fmt.Sprintf("%.*s", messageRunesMax, strictjson.StorableText(string(s.remove([]byte(message), 1))))
}

func (s Secrets) remove(text []byte, bytesMin int) []byte {
	for _, secret := range s {
		if len(secret) < bytesMin {
			continue
		}
		for _, spelling := range []string{secret, strings.ReplaceAll(secret, "/", `\/`), url.QueryEscape(secret), url.PathEscape(secret)} {
			if bytes.Contains(text, []byte(spelling)) {
				text = bytes.ReplaceAll(text, []byte(spelling), []byte(redacted))
			}
		}
	}
	return text
}

// Package ids makes the prefixed identifiers of the API, such as inv_019b76da….
package ids

import (
	"encoding/hex"
	"strings"

	"github.com/google/uuid"
)

const bodyLength = 32

// New returns an id that sorts by creation time, which keeps index inserts at the end of the tree.
func New(prefix string) string {
	id := uuid.Must(uuid.NewV7())
	return prefix + "_" + hex.EncodeToString(id[:])
}

// Valid reports whether New(prefix) could have made id. Text that fails this needs no look-up.
func Valid(prefix, id string) bool {
	body, found := strings.CutPrefix(id, prefix+"_")
	return found && len(body) == bodyLength && strings.Trim(body, "0123456789abcdef") == ""
}

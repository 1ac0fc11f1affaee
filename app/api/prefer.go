package api

import (
	"strconv"
	"strings"
)

const waitSecMax = 30

// preferredWait reads the seconds in Prefer: wait=N (RFC 7240). Zero means that none was usable.
func preferredWait(headers []string) int {
	for preference := range strings.SplitSeq(strings.Join(headers, ","), ",") {
		preference, _, _ = strings.Cut(preference, ";")
		name, value, _ := strings.Cut(preference, "=")
		if strings.EqualFold(strings.TrimSpace(name), "wait") {
			// Atoi gives zero for what does not parse, and its largest value for what overflows.
			seconds, _ := strconv.Atoi(strings.Trim(strings.TrimSpace(value), `"`))
			return min(max(seconds, 0), waitSecMax)
		}
	}
	return 0
}

package clip_test

import (
	"testing"

	"github.com/agentpay/agentpay/internal/clip"
)

func TestNoCharacterIsSplitAndOnlyACutIsMarked(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{clip.Bytes("añb", 4), "añb"}, {clip.Bytes("añb", 3), "añ…"}, {clip.Bytes("añb", 2), "a…"},
		{clip.Runes("añb", 3), "añb"}, {clip.Runes("añb", 2), "añ…"}, {clip.Runes("", 0), ""},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

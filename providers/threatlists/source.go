// Package threatlists reads the published lists that the threat checks use. A parser gives a whole list or an error.
package threatlists

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/agentpay/agentpay/capabilities/threat"
	"github.com/agentpay/agentpay/providers/internal/upstream"
)

// The sizes of a list once unpacked. Only XML is streamed, and may have the larger.
const streamedBytesMax, heldBytesMax = 512 << 20, 192 << 20

// Parser reads one form of list.
type Parser func(io.Reader) (threat.List, error)

// Source is where a list is: a URL or a file, which may be packed with gzip or bzip2.
type Source struct {
	// HTTP should follow redirects, as publishers use them.
	HTTP     *http.Client
	Location string
}

// IsURL tells a location from a file's path.
func IsURL(location string) bool {
	return strings.HasPrefix(location, "http://") || strings.HasPrefix(location, "https://")
}

// Read hands the text to parse, and reports the bytes read so far.
func (s Source) Read(ctx context.Context, parse Parser, progress func(bytes int64)) (threat.List, error) {
	raw, err := s.open(ctx)
	if err != nil {
		return threat.List{}, err
	}
	defer func() { _ = raw.Close() }()
	buffered := bufio.NewReader(raw)
	var text io.Reader = buffered
	switch magic, _ := buffered.Peek(3); { // Too short a list fails in its parser.
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		if text, err = gzip.NewReader(buffered); err != nil {
			return threat.List{}, err
		}
	case string(magic) == "BZh":
		text = bzip2.NewReader(buffered)
	}
	// Editors on Windows add a byte order mark, or save as UTF-16.
	list, err := parse(transform.NewReader(&metered{ctx: ctx, source: text, progress: progress}, unicode.BOMOverride(transform.Nop)))
	if err == nil && len(list.Entries) == 0 {
		err = errors.New("it has no entries")
	}
	return list, err
}

func (s Source) open(ctx context.Context) (io.ReadCloser, error) {
	if !IsURL(s.Location) {
		return os.Open(s.Location)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.Location, nil)
	if err != nil {
		return nil, upstream.WithoutURL(err)
	}
	request.Header.Set("User-Agent", "Mozilla/5.0 (compatible; AgentPay)") // The Treasury refuses a request with none.
	response, err := s.HTTP.Do(request)
	if err != nil {
		return nil, upstream.WithoutURL(err)
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("the server answered HTTP %d", response.StatusCode), response.Body.Close())
	}
	return response.Body, nil
}

type metered struct {
	ctx      context.Context
	source   io.Reader
	read     int64
	progress func(int64)
}

func (m *metered) Read(into []byte) (int, error) {
	count, err := m.source.Read(into)
	if m.read += int64(count); m.read > streamedBytesMax {
		return count, fmt.Errorf("it is over %d MiB", streamedBytesMax>>20)
	}
	if m.progress(m.read); m.ctx.Err() != nil {
		return count, m.ctx.Err()
	}
	return count, err
}

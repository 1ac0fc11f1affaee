package extract

import (
	"errors"
	"io"
	"runtime/metrics"
	"strings"

	"golang.org/x/net/html"
)

const (
	tagsMax  = 300_000
	nodesMax = 600_000
	// The parser repeats every unclosed <b> or <i> in each later paragraph, so a small page can make a vast tree.
	// It cannot be watched while it builds, except through the heap.
	heapGrowthMax = 384 << 20
	feedBytes     = 4 << 10
)

var errTooComplex = errors.New("its HTML has too many tags, or is nested too deeply")

// parse builds a page's tree, within bounds, and counts its nodes.
func parse(source string) (document *html.Node, nodes int, err error) {
	if strings.Count(source, "<") > tagsMax {
		return nil, 0, errTooComplex
	}
	feed := watchedFeed{strings.NewReader(source), heapBytes() + heapGrowthMax}
	if document, err = html.ParseWithOptions(feed, html.ParseOptionEnableScripting(false)); err != nil {
		return nil, 0, errTooComplex
	}
	for range document.Descendants() {
		if nodes++; nodes > nodesMax {
			return nil, 0, errTooComplex
		}
	}
	return document, nodes, nil
}

// watchedFeed gives the parser a little at a time, and stops once the heap has passed a ceiling.
type watchedFeed struct {
	source  io.Reader
	ceiling uint64
}

func (f watchedFeed) Read(into []byte) (int, error) {
	if heapBytes() > f.ceiling {
		return 0, errTooComplex
	}
	return f.source.Read(into[:min(len(into), feedBytes)])
}

func heapBytes() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

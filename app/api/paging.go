package api

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/internal/refusal"
)

const (
	pageMax         = 1_000_000_000
	pageSizeDefault = 20
	pageSizeMax     = 100
)

// page is the part of a list that a request asks for.
type page struct {
	Number int `json:"p"`
	Size   int `json:"page_size"`
}

var firstPage = page{Number: 1, Size: pageSizeDefault}

type list[Item any] struct {
	Items    []Item `json:"items"`
	Total    int64  `json:"total"`
	Page     int    `json:"page"`
	PageSize int    `json:"page_size"`
}

func (p page) offset() int { return (p.Number - 1) * p.Size }

func (p page) check() error {
	if p.Number < 1 || p.Number > pageMax {
		return refusal.Invalid("p", "must be a whole number from 1 to %d", pageMax)
	}
	if p.Size < 1 || p.Size > pageSizeMax {
		return refusal.Invalid("page_size", "must be a whole number from 1 to %d", pageSizeMax)
	}
	return nil
}

// readQuery reads a list's query string. It refuses a name that is neither paging nor among filters,
// because a client that sent page=2 would otherwise read the first page for ever.
func readQuery(c echo.Context, filters ...string) (url.Values, page, error) {
	query, err := url.ParseQuery(c.QueryString())
	if err != nil {
		return nil, page{}, refusal.Invalid("query", "is malformed: percent-encode its values")
	}
	known := append([]string{"p", "page_size"}, filters...)
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(known, name) {
			return nil, page{}, refusal.Invalid(fmt.Sprintf("%.40s", name),
				"is not a parameter of this list (known: %s)", strings.Join(known, ", "))
		}
		if len(query[name]) > 1 {
			return nil, page{}, refusal.Invalid(name, "appears twice: send it once")
		}
	}
	asked := firstPage
	for name, number := range map[string]*int{"p": &asked.Number, "page_size": &asked.Size} {
		if query.Has(name) {
			*number, _ = strconv.Atoi(query.Get(name)) // What does not parse is out of range, and refused below.
		}
	}
	return query, asked, asked.check()
}

// storedLists are the routes whose pages are read from the database.
var storedLists = []string{prefix + "/invocations", prefix + "/wallet/ledger", prefix + "/keys"}

// storedRowsAsked is how many rows a request may read for a list. A bad page_size is refused before any is.
func storedRowsAsked(c echo.Context) int {
	if !slices.Contains(storedLists, c.Path()) {
		return 0
	}
	_, asked, err := readQuery(c)
	if err != nil {
		return 0
	}
	return asked.Size
}

func pageOf[Item any](items []Item, total int64, asked page) list[Item] {
	return list[Item]{Items: items, Total: total, Page: asked.Number, PageSize: asked.Size}
}

// cut takes one page out of a list that is already in memory.
func cut[Item any](all []Item, asked page) list[Item] {
	from := min(asked.offset(), len(all))
	return pageOf(all[from:min(from+asked.Size, len(all))], int64(len(all)), asked)
}

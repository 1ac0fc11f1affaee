package apify

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/providers/internal/upstream"
)

const pageItems, pagesMax = 100, 20

// mapping is all that differs between actors. Convert reports false for an item that identifies nothing.
type mapping[Item, Row any] struct {
	order
	rowsMax int
	// fields are the only ones that Apify is asked for, so that what we must not pass on never reaches us.
	fields  string
	convert func(Item) (Row, bool)
}

// list takes a job one step, and returns its rows once its run has ended. A run that failed or was stopped
// may still have left some.
func list[Item, Row any](ctx context.Context, actor Actor, job capabilities.Job, mapped mapping[Item, Row]) (rows []Row, ended run, err error) {
	if ended, err = actor.advance(ctx, job, mapped.order); err != nil || job.Delivered {
		return nil, ended, err
	}
	switch rows, err = readRows(ctx, actor, ended.DatasetID, mapped); {
	case err != nil:
		err = upstream.PollFailed(err)
	case len(rows) > 0 || ended.Status == "SUCCEEDED":
		return rows, ended, nil
	case ended.Status == "TIMED-OUT" || job.Left <= 0:
		err = capabilities.ErrTimedOut
	default:
		err = capabilities.Lost(fmt.Errorf("the run is %s with no rows: %s", ended.Status, actor.server().Redact(ended.Message)))
	}
	return nil, ended, capabilities.Billed(err, ended.Cost.Cost())
}

func listing[Item, Row any](ctx context.Context, actor Actor, job capabilities.Job, mapped mapping[Item, Row]) (capabilities.Listing[Row], error) {
	rows, ended, err := list(ctx, actor, job, mapped)
	return capabilities.Listing[Row]{Rows: rows, Cost: ended.Cost.Cost()}, err
}

func readRows[Item, Row any](ctx context.Context, actor Actor, dataset string, mapped mapping[Item, Row]) (rows []Row, err error) {
	if !upstream.ValidID(dataset) {
		return nil, errors.New("the run names no dataset")
	}
	for offset := 0; offset < pagesMax*pageItems; offset += pageItems {
		var items []jsontext.Value
		header, err := actor.server().Exchange(ctx, upstream.Request{Path: "datasets/" + dataset + "/items", Query: url.Values{
			"format": {"json"}, "clean": {"true"}, "fields": {mapped.fields + ",error,errorCode"},
			"offset": {strconv.Itoa(offset)}, "limit": {strconv.Itoa(pageItems)},
		}}, &items)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			if row, usable := mapped.read(item); usable && len(rows) < mapped.rowsMax {
				rows = append(rows, row)
			}
		}
		// A cleaned page can be short without being the last, so the total decides. It can lag, so a full page overrules it.
		total, _ := strconv.Atoi(header.Get("X-Apify-Pagination-Total"))
		if len(rows) == mapped.rowsMax || offset+pageItems >= total && len(items) < pageItems {
			break
		}
	}
	return rows, nil
}

func (m mapping[Item, Row]) read(raw jsontext.Value) (Row, bool) {
	var item Item
	var failure struct {
		Error jsontext.Value `json:"error"`
		Code  jsontext.Value `json:"errorCode"`
	}
	upstream.ReadLoosely(raw, &item)
	upstream.ReadLoosely(raw, &failure)
	row, identified := m.convert(item)
	return row, identified && !upstream.Present(failure.Error) && !upstream.Present(failure.Code)
}

// requests is Apify's form for a list of addresses.
func requests(addresses ...string) []map[string]string {
	list := []map[string]string{}
	for _, address := range addresses {
		list = append(list, map[string]string{"url": address})
	}
	return list
}

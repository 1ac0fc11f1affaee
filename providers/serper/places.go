package serper

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/places"
	"github.com/agentpay/agentpay/providers/internal/upstream"
)

const placesPerPage, placePagesMax = 10, 2

type placesReply struct {
	Parameters *struct{} `json:"searchParameters"`
	Places     []struct {
		Title       string          `json:"title"`
		Address     string          `json:"address"`
		Category    string          `json:"category"`
		Phone       string          `json:"phoneNumber"`
		Website     string          `json:"website"`
		Rating      upstream.Number `json:"rating"`
		RatingCount upstream.Number `json:"ratingCount"`
		Latitude    upstream.Number `json:"latitude"`
		Longitude   upstream.Number `json:"longitude"`
	} `json:"places"`
}

// List reads a second page only if it is needed. Should that fail, the first is still delivered.
func (c Client) List(ctx context.Context, _ capabilities.Job, query places.Query) (listing capabilities.Listing[places.Place], err error) {
	asked := request{Query: query.Text, Language: strings.ToLower(query.Language)}
	if query.Location != "" {
		asked.Query += " in " + query.Location
	}
	for more := true; more; {
		asked.Page++
		var found placesReply
		err := upstream.Server(c).Ask(ctx, upstream.Request{Path: "places", KeyHeader: keyHeader, Body: asked}, &found)
		if err == nil && found.Parameters == nil && found.Places == nil {
			err = capabilities.Unavailable(errors.New("HTTP 200 with no search in it"))
		}
		if err != nil && asked.Page == 1 {
			return listing, err
		}
		listing.Rows = found.appendTo(listing.Rows)
		more = len(found.Places) >= placesPerPage && len(listing.Rows) < query.MaxResults && asked.Page < placePagesMax
	}
	return listing, nil
}

func (r placesReply) appendTo(rows []places.Place) []places.Place {
	for _, found := range r.Places {
		place := places.Place{
			Name: found.Title, Address: found.Address, Category: found.Category, Phone: found.Phone, Website: found.Website,
			Rating: found.Rating.Float(), ReviewsCount: found.RatingCount.Count(), Location: places.At(found.Latitude.Float(), found.Longitude.Float()),
			URL: "https://www.google.com/maps/search/?api=1&query=" + url.QueryEscape(strings.TrimSpace(found.Title+" "+found.Address)),
		}
		if place.Name != "" && !slices.ContainsFunc(rows, func(earlier places.Place) bool { return earlier.URL == place.URL }) {
			rows = append(rows, place)
		}
	}
	return rows
}

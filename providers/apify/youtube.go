package apify

import (
	"context"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/youtube"
	"github.com/agentpay/agentpay/providers/internal/upstream"
)

// YouTubeActor is the actor that the mapping was written for.
const YouTubeActor = "streamers~youtube-scraper"

// YouTube implements youtube.Lister.
type YouTube Actor

type videoItem struct {
	Title    string          `json:"title"`
	URL      string          `json:"url"`
	Channel  string          `json:"channelName"`
	Date     string          `json:"date"`
	Duration string          `json:"duration"`
	Views    upstream.Number `json:"viewCount"`
}

// youTubeMapping asks for no shorts or streams, whose limits would add to the one that was held.
func youTubeMapping(query youtube.Query) mapping[videoItem, youtube.Video] {
	return mapping[videoItem, youtube.Video]{
		order: order{timeoutSec: query.TimeoutSec, input: map[string]any{
			"searchQueries": query.Searches, "startUrls": requests(query.StartURLs...),
			"maxResults": query.MaxResults, "maxResultsShorts": 0, "maxResultStreams": 0,
		}},
		rowsMax: (len(query.Searches) + len(query.StartURLs)) * query.MaxResults, fields: "title,url,channelName,date,duration,viewCount",
		convert: func(item videoItem) (youtube.Video, bool) {
			return youtube.Video{
				Title: item.Title, URL: item.URL, Channel: item.Channel, Views: item.Views.Count(), PublishedAt: item.Date, Duration: item.Duration,
			}, item.Title != "" && item.URL != ""
		},
	}
}

// List implements youtube.Lister.
func (y YouTube) List(ctx context.Context, job capabilities.Job, query youtube.Query) (capabilities.Listing[youtube.Video], error) {
	return listing(ctx, Actor(y), job, youTubeMapping(query))
}

// Probe checks the mapping against the actor, for free.
func (y YouTube) Probe(ctx context.Context) error {
	return Actor(y).probe(ctx, youTubeMapping(youtube.Query{Searches: []string{"tides"}, MaxResults: 1}).order)
}

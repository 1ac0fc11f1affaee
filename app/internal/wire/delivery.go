package wire

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/labstack/echo/v4"
)

// retryCountHeader is how OpenAI's and Anthropic's clients say that they have sent a request before.
const retryCountHeader = "X-Stainless-Retry-Count"

const toolDoorsPrefix = "/api/"

// TrackDelivery tells the call path whether each reply was sent to a caller who was still there.
func (s Site) TrackDelivery(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		request := c.Request()
		retries, _ := strconv.Atoi(request.Header.Get(retryCountHeader)) // Anything else is a first try.
		// The clients of the tool doors mark no retry and may make one at once, so any of their requests may be one.
		mayBeRetry := retries > 0 || strings.HasPrefix(c.Path(), toolDoorsPrefix)
		ctx, delivery := s.Invocations.BeginDelivery(request.Context(), mayBeRetry)
		c.SetRequest(request.WithContext(ctx))
		writer := &watchedWriter{ResponseWriter: c.Response().Writer, request: ctx}
		c.Response().Writer = writer

		// An error is written later, by the server's handler of errors, and is never an answer.
		var sent bool
		defer func() { delivery.End(sent) }()
		err := next(c)
		sent = err == nil && writer.sent.Load()
		return err
	}
}

// watchedWriter remembers whether its last write went to a caller who was there.
type watchedWriter struct {
	http.ResponseWriter
	request context.Context
	sent    atomic.Bool
}

func (w *watchedWriter) Write(text []byte) (int, error) {
	// This is asked first, because a caller may hang up the moment that it has read its answer.
	there := w.request.Err() == nil
	size, err := w.ResponseWriter.Write(text)
	w.sent.Store(there && err == nil)
	return size, err
}

// Unwrap is for http.ResponseController.
func (w *watchedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

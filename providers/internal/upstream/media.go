package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/egress"
)

// Download saves a file whose address an upstream named. The client must be the guarded one, and no key is sent.
func Download(ctx context.Context, guarded *http.Client, address string, save capabilities.SaveFunc) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return fmt.Errorf("download the file: %w", egress.ErrScheme)
	}
	response, err := guarded.Do(request)
	if err != nil {
		return fmt.Errorf("download the file: %w", WithoutURL(err))
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return &StatusError{Status: response.StatusCode, message: "the file could not be downloaded"}
	}
	return save(response.Body)
}

// CopyFailed says what follows from the failure to copy a finished job's file: it is tried again if that could help.
func CopyFailed(err error) error {
	for _, lasting := range []error{capabilities.ErrNotMedia, egress.ErrBlocked, egress.ErrOffline, egress.ErrRedirects, egress.ErrScheme} {
		if errors.Is(err, lasting) {
			return capabilities.Lost(err)
		}
	}
	if err == nil {
		return nil
	}
	return PollFailed(err)
}

// GenerateFailed is CreateFailed for a prompt, which the server may refuse for what it says.
func GenerateFailed(err error) error {
	switch refused, ok := errors.AsType[*StatusError](err); {
	case !ok || refused.OutOfCredit():
	case refused.Status == http.StatusBadRequest || refused.Status == http.StatusUnprocessableEntity,
		refused.Status == http.StatusForbidden && moderated.MatchString(refused.message):
		return Rejected(err)
	}
	return CreateFailed(err)
}

// Rejected shows a refusal to the caller, as one of its input.
func Rejected(err error) error {
	if refused, ok := errors.AsType[*StatusError](err); ok {
		return capabilities.Rejected(refused.Error())
	}
	return capabilities.Lost(err)
}

// JobFailed is the caller's to mend if the words speak of the prompt's content, and otherwise the operator's trouble.
func (s Server) JobFailed(words string) error {
	if words = s.Redact(words); moderated.MatchString(words) {
		return capabilities.Rejected(words)
	}
	return capabilities.Lost(fmt.Errorf("the job failed: %s", words))
}

var moderated = regexp.MustCompile(`(?i)content.policy|moderat|flagged|safety|nsfw`)

package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"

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
	refused, ok := errors.AsType[*StatusError](err)
	if ok && (refused.Status == http.StatusBadRequest || refused.Status == http.StatusUnprocessableEntity) && !refused.OutOfCredit() {
		return capabilities.Rejected(refused.Status, refused.message)
	}
	return CreateFailed(err)
}

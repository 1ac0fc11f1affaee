package wire

import (
	"bytes"
	"errors"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/internal/refusal"
	"github.com/agentpay/agentpay/internal/strictjson"
	"github.com/agentpay/agentpay/ledger/money"
)

// ReadBody reads a body of the usual size.
func (s Site) ReadBody(c echo.Context) ([]byte, error) {
	return readBody(c, s.BodyBytes, "limits.body_bytes")
}

// ReadLargeBody reads a body whose limit depends on the capability that is named inside it. CheckSize must follow.
func (s Site) ReadLargeBody(c echo.Context) ([]byte, error) {
	return readBody(c, max(s.BodyBytes, s.LargeBodyBytes), "limits.chat_body_bytes; limits.body_bytes for other endpoints")
}

// readBody reads at most bytesMax, which comes from the named setting.
func readBody(c echo.Context, bytesMax int, setting string) ([]byte, error) {
	request := c.Request()
	if encoding := request.Header.Get(echo.HeaderContentEncoding); encoding != "" && encoding != "identity" {
		return nil, refusal.Invalid("Content-Encoding", "is not supported: send the body uncompressed")
	}
	source := http.MaxBytesReader(c.Response().Writer, request.Body, int64(bytesMax))
	body, err := readWithinRoom(c, source, int64(bytesMax))
	_, over := errors.AsType[*http.MaxBytesError](err)
	switch {
	case err == nil:
		return body, nil
	case over:
		return nil, tooLarge(bytesMax, setting)
	case refusal.From(err) != nil:
		// A client that is still sending would see a broken connection in place of the refusal.
		if request.Header.Get("Expect") == "" {
			restartTimeouts(c)
			_, _ = io.Copy(io.Discard, source)
		}
		return nil, err
	}
	return nil, refusal.Invalid("body", "did not arrive whole: send it again")
}

// readWithinRoom takes room for a body before it reads more than a little of it.
func readWithinRoom(c echo.Context, source io.Reader, bytesMax int64) (body []byte, err error) {
	size := c.Request().ContentLength
	switch {
	case size > bytesMax:
		// The source fails at the limit, and nothing is kept meanwhile.
		_, err = io.Copy(io.Discard, source)
		return nil, err
	case size < 0:
		body, err = io.ReadAll(io.LimitReader(source, smallBodyBytes+1))
		if err != nil || len(body) <= smallBodyBytes {
			return body, err
		}
	case size <= smallBodyBytes:
		return io.ReadAll(source)
	}

	hold := c.Get(bodyHoldKey).(*bodyHold)
	if size < 0 {
		body, err = hold.readUnsized(c, io.MultiReader(bytes.NewReader(body), source), bytesMax)
	} else {
		body, err = hold.readSized(c, source, size)
	}
	if err != nil {
		return nil, err
	}
	return body, hold.awaitParsing(c, int64(len(body)))
}

func (h *bodyHold) readSized(c echo.Context, source io.Reader, size int64) ([]byte, error) {
	if err := h.reserve(c, size); err != nil {
		return nil, err
	}
	if err := h.awaitInputRoom(c, size); err != nil {
		return nil, err
	}
	restartTimeouts(c)
	body := make([]byte, size)
	_, err := io.ReadFull(source, body)
	return body, err
}

// readUnsized takes room for the largest body that may come.
func (h *bodyHold) readUnsized(c echo.Context, source io.Reader, bytesMax int64) ([]byte, error) {
	if err := h.reserve(c, bytesMax); err != nil {
		return nil, err
	}
	restartTimeouts(c)
	body, err := io.ReadAll(source)
	if err != nil {
		return nil, err
	}
	return body, h.awaitInputRoom(c, int64(len(body)))
}

func tooLarge(bytesMax int, setting string) error {
	return refusal.New(refusal.BodyTooLarge, "body is larger than %d bytes (%s): send less", bytesMax, setting).With("field", "body")
}

// CheckSize holds a body, which was read under the larger limit, to that of its capability.
func (s Site) CheckSize(sold capabilities.Description, size int) error {
	bytesMax, setting := s.BodyBytes, "limits.body_bytes"
	if sold.LargeInput {
		bytesMax, setting = s.LargeBodyBytes, "limits.chat_body_bytes"
	}
	if size > bytesMax {
		return tooLarge(bytesMax, setting)
	}
	return nil
}

// Decode checks a body against its schema and fills target.
func (s Site) Decode(body []byte, schema *strictjson.Schema, target any) error {
	body, err := strictjson.Normalize(body, s.JSONDepth)
	if err != nil {
		return err
	}
	if err := schema.Check("", body); err != nil {
		return err
	}
	if err := json.Unmarshal(body, target); err != nil {
		return refusal.Invalid("body", "cannot be read: %v", err)
	}
	return nil
}

// ParseAmount reads dollars.
func ParseAmount(field, text string) (*money.Money, error) {
	amount, err := money.Parse(text)
	if err == nil {
		return &amount, nil
	}
	refused := refusal.Invalid(field, "%v", err)
	if errors.Is(err, money.ErrTooLarge) {
		refused.Code = refusal.AmountTooLarge
	}
	return nil, refused
}

// Single reads a header that may be left out, and must not be repeated.
func Single(header http.Header, name string) (string, error) {
	if len(header.Values(name)) > 1 {
		return "", refusal.Invalid(name, "appears twice: send it once")
	}
	return header.Get(name), nil
}

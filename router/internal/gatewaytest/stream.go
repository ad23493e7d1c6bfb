package gatewaytest

import (
	"net/http"
	"strings"
	"testing"

	"mcpedge/router/internal/wire"
)

// Stream is the answer to a request whose client accepts events.
type Stream struct {
	*http.Response
	t      testing.TB
	events *wire.EventReader
}

// Stream posts a message as a client that accepts both JSON and events.
func (c Client) Stream(body string) *Stream {
	c.T.Helper()
	return c.stream(http.MethodPost, body)
}

// Standing opens a session's standing stream.
func (c Client) Standing() *Stream {
	c.T.Helper()
	return c.stream(http.MethodGet, "")
}

func (c Client) stream(method, body string) *Stream {
	c.T.Helper()
	response := c.With("Accept", "application/json, text/event-stream").Open(method, c.Path, body) //nolint:bodyclose // by the test's end
	s := &Stream{Response: response, t: c.T}
	if response.Header.Get("Content-Type") == "text/event-stream" {
		s.events = wire.NewEventReader(response.Body, 1<<30, false)
	}
	return s
}

// Next returns the next message.
func (s *Stream) Next() Reply {
	s.t.Helper()
	var event wire.Event
	var err error
	if s.events != nil {
		event, err = s.events.Next()
	} else {
		event.Data, err = wire.ReadAll(s.Body, s.ContentLength, 1<<30)
	}
	Must(s.t, err)
	message, err := wire.Parse(event.Data.Keep(), maxDepth)
	Must(s.t, err)
	return Reply{message}
}

// WithMeta adds _meta to params.
func WithMeta(params, meta string) string {
	return strings.TrimSuffix(params, "}") + `,"_meta":` + meta + "}"
}

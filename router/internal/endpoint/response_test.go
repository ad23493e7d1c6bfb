package endpoint

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"mcpedge/router/internal/wire"
)

type deadlineRecorder struct{ *httptest.ResponseRecorder }

func (deadlineRecorder) SetWriteDeadline(time.Time) error { return nil }

func TestLongCallIsKeptAlive(t *testing.T) {
	const result = `{"jsonrpc":"2.0","id":1,"result":{}}`
	for _, c := range []struct {
		accept string
		takes  time.Duration
		want   string
	}{
		{"application/json, text/event-stream", 14 * time.Second, result},
		{"application/json, text/event-stream", 50 * time.Second, strings.Repeat(": keep-alive\n\n", 3) + "event: message\ndata: " + result + "\n\n"},
		{"*/*", time.Hour, result},
	} {
		synctest.Test(t, func(t *testing.T) {
			recorder := deadlineRecorder{httptest.NewRecorder()}
			out := newResponse(recorder, &http.Request{Header: http.Header{"Accept": {c.accept}}}, true)
			time.Sleep(c.takes)
			out.finish(http.StatusOK, (&wire.Message{ID: wire.Int(1)}).Encode())
			time.Sleep(time.Hour)
			if got := recorder.Body.String(); got != c.want {
				t.Errorf("accepting %s, after %s: %q", c.accept, c.takes, got)
			}
		})
	}
}

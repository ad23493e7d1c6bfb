package endpoint

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"mcpedge/router/internal/wire"
)

// minBodyRate is the bytes a second that earn a body more time than the body timeout.
const minBodyRate = 16 << 10

func (s *Server) readBody(w http.ResponseWriter, r *http.Request) (body []byte, status int, err error) {
	// A browser lets any page post the other types without asking.
	if wire.MediaType(r.Header.Get("Content-Type")) != "application/json" {
		return nil, http.StatusUnsupportedMediaType, wire.Errorf(wire.CodeInvalidRequest, "Content-Type must be application/json")
	}
	paced := pacedBody{body: r.Body, w: w, deadline: time.Now().Add(s.options.BodyTimeout)}
	buffer, err := wire.ReadAll(&paced, r.ContentLength, s.options.Limits.MaxSize)
	if err == nil {
		return buffer.Keep(), http.StatusOK, nil
	}
	w.Header().Set("Connection", "close")
	if tooLarge, ok := errors.AsType[*wire.TooLargeError](err); ok {
		return nil, http.StatusRequestEntityTooLarge, wire.Errorf(wire.CodeInvalidRequest, "%v", tooLarge)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, http.StatusRequestTimeout, wire.Errorf(wire.CodeInvalidRequest, "the body came too slowly (limits.body_timeout)")
	}
	return nil, http.StatusBadRequest, wire.Errorf(wire.CodeParse, "the body was cut short")
}

// pacedBody gives up on a body that trickles, and not on one that is only large.
type pacedBody struct {
	body     io.Reader
	w        http.ResponseWriter
	deadline time.Time
}

func (p *pacedBody) Read(buffer []byte) (int, error) {
	n, err := p.body.Read(buffer)
	if err == nil {
		// The server sets the first deadline, and lifts it when the body has been read.
		p.deadline = p.deadline.Add(time.Duration(n) * time.Second / minBodyRate)
		_ = http.NewResponseController(p.w).SetReadDeadline(p.deadline)
	}
	return n, err
}

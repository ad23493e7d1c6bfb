// Package direct is an http.RoundTripper for small requests over plain
// HTTP/1.1. It writes and reads with net/http, but in the calling goroutine:
// http.Transport hands each request to two goroutines of its connection, which
// is a quarter of the cost of a small call.
package direct

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"sync"
	"time"
)

const (
	// maxBody fits in a socket's buffer. A larger body may be answered before
	// it is all written, which takes a second goroutine to see.
	maxBody        = 16 << 10
	maxHeaderBytes = 1 << 20
)

// Transport sends requests to one origin. It never sends one twice.
type Transport struct {
	general *http.Transport
	host    string
	// address is empty if general must take every request.
	address string

	mu     sync.Mutex
	idle   []*conn // the longest idle first
	expiry *time.Timer
}

// New returns a transport to an origin. It takes its dialer and idle limits
// from general, and leaves TLS, proxies and large requests to it.
func New(origin *url.URL, general *http.Transport) *Transport {
	t := &Transport{general: general, host: origin.Host}
	if proxy, err := general.Proxy(&http.Request{URL: origin}); canPeek && origin.Scheme == "http" && proxy == nil && err == nil {
		t.address = net.JoinHostPort(origin.Hostname(), cmp.Or(origin.Port(), "80"))
	}
	return t
}

type conn struct {
	net.Conn
	isQuiet   func() bool
	limited   io.LimitedReader
	reader    *bufio.Reader
	writer    *bufio.Writer
	abort     func()
	idleSince time.Time
}

// RoundTrip implements http.RoundTripper. Of a trace it calls GotConn.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.address == "" || request.ContentLength > maxBody || request.URL.Host != t.host || request.URL.Scheme != "http" {
		return t.general.RoundTrip(request)
	}
	ctx := request.Context()
	c, err := t.take(ctx)
	if err != nil {
		return nil, err
	}
	if trace := httptrace.ContextClientTrace(ctx); trace != nil && trace.GotConn != nil {
		trace.GotConn(httptrace.GotConnInfo{Conn: c.Conn})
	}
	detach := context.AfterFunc(ctx, c.abort)
	response, err := c.exchange(request)
	if err != nil {
		detach()
		c.Close()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	response.Body = &body{source: response.Body, transport: t, conn: c, detach: detach, reusable: !response.Close}
	return response, nil
}

func (c *conn) exchange(request *http.Request) (*http.Response, error) {
	if err := errors.Join(request.Write(c.writer), c.writer.Flush()); err != nil {
		return nil, err
	}
	for c.limited.N = maxHeaderBytes; ; {
		response, err := http.ReadResponse(c.reader, request)
		if err != nil || response.StatusCode >= http.StatusOK {
			c.limited.N = math.MaxInt64
			return response, err
		}
	}
}

// take returns the connection that was used last, unless the server has closed it.
func (t *Transport) take(ctx context.Context) (*conn, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	for c := t.pop(); c != nil; c = t.pop() {
		if c.isQuiet() {
			return c, nil
		}
		c.Close()
	}
	socket, err := t.general.DialContext(ctx, "tcp", t.address)
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: socket, isQuiet: quietness(socket), writer: bufio.NewWriter(socket), abort: func() { socket.Close() }}
	c.limited.R, c.reader = socket, bufio.NewReader(&c.limited)
	return c, nil
}

func (t *Transport) pop() (c *conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last := len(t.idle) - 1; last >= 0 {
		c, t.idle[last], t.idle = t.idle[last], nil, t.idle[:last]
	}
	return c
}

func (t *Transport) keep(c *conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.idle) >= t.general.MaxIdleConnsPerHost {
		c.Close()
		return
	}
	c.idleSince, t.idle = time.Now(), append(t.idle, c)
	if t.expiry == nil {
		t.expiry = time.AfterFunc(t.general.IdleConnTimeout, func() { t.closeIdle(t.general.IdleConnTimeout) })
	}
}

// closeIdle closes the connections that have been idle for a time.
func (t *Transport) closeIdle(atLeast time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.idle = slices.DeleteFunc(t.idle, func(c *conn) bool {
		expired := time.Since(c.idleSince) >= atLeast
		if expired {
			c.Close()
		}
		return expired
	})
	if len(t.idle) > 0 {
		t.expiry.Reset(atLeast - time.Since(t.idle[0].idleSince))
	} else if t.expiry != nil {
		t.expiry.Stop()
		t.expiry = nil
	}
}

// CloseIdleConnections closes the connections that are not in use.
func (t *Transport) CloseIdleConnections() {
	t.closeIdle(0)
	t.general.CloseIdleConnections()
}

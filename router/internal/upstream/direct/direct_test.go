//go:build unix

package direct

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// server answers every request with the bytes that its path names.
type server struct {
	t         *testing.T
	transport *Transport
	url       string
	accepted  atomic.Int32
	ended     chan struct{}
}

var answers = map[string]string{
	"/length":  "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok",
	"/chunked": "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n",
	"/hints":   "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok",
	"/close":   "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok",
	"/extra":   "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nokHTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstale",
	"/hangup":  "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok",
	"/endless": "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n",
	"/headers": "HTTP/1.1 200 OK\r\n" + strings.Repeat("A: b\r\n", maxHeaderBytes/4) + "\r\n",
}

func start(t *testing.T, idle time.Duration) *server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &server{t: t, url: "http://" + listener.Addr().String(), ended: make(chan struct{}, 100)}
	s.transport = New(&url.URL{Scheme: "http", Host: listener.Addr().String()}, &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{}).DialContext, MaxIdleConnsPerHost: 4, IdleConnTimeout: idle,
	})
	t.Cleanup(func() {
		listener.Close()
		s.transport.CloseIdleConnections()
	})
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			s.accepted.Add(1)
			go s.serve(socket)
		}
	}()
	return s
}

func (s *server) serve(socket net.Conn) {
	defer func() {
		socket.Close()
		s.ended <- struct{}{}
	}()
	for reader := bufio.NewReader(socket); ; {
		request, err := http.ReadRequest(reader)
		if err != nil {
			return
		}
		if _, err := io.WriteString(socket, answers[request.URL.Path]); err != nil || request.URL.Path == "/hangup" {
			return
		}
	}
}

func (s *server) get(ctx context.Context, path string) (string, error) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, s.url+path, nil)
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return string(text), err
}

func TestOnlyACleanConnectionIsUsedAgain(t *testing.T) {
	for path, connections := range map[string]int32{"/length": 1, "/chunked": 1, "/hints": 1, "/close": 2, "/extra": 2, "/hangup": 2} {
		s := start(t, time.Hour)
		first, firstErr := s.get(t.Context(), path)
		if connections == 2 {
			<-s.ended
		}
		second, secondErr := s.get(t.Context(), "/length")
		if err := errors.Join(firstErr, secondErr); err != nil || first+second != "okok" || s.accepted.Load() != connections {
			t.Errorf("%s: %q and %q on %d connections, want %d: %v", path, first, second, s.accepted.Load(), connections, err)
		}
	}
}

func TestCancellingClosesTheConnection(t *testing.T) {
	for _, path := range []string{"/silent", "/endless"} {
		s := start(t, time.Hour)
		if _, err := s.get(t.Context(), "/length"); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if _, err := s.get(ctx, path); err == nil {
			t.Errorf("%s succeeded", path)
		}
		cancel()
		s.transport.CloseIdleConnections() // in case the time was up before the request began
		<-s.ended
	}
}

func TestHeadersAreBounded(t *testing.T) {
	if _, err := start(t, time.Hour).get(t.Context(), "/headers"); err == nil {
		t.Error("more than the limit was read")
	}
}

func TestIdleConnectionExpires(t *testing.T) {
	s := start(t, 10*time.Millisecond)
	if _, err := s.get(t.Context(), "/length"); err != nil {
		t.Fatal(err)
	}
	<-s.ended
}

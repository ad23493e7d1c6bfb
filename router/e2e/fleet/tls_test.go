package fleet_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"mcpedge/discovery/tlstest"
	"mcpedge/nodes"
	"mcpedge/router/internal/gatewaytest"
)

func TestListenerSpeaksTLS(t *testing.T) {
	identity := tlstest.New(t, "127.0.0.1")
	g := gatewaytest.Start(t, fmt.Sprintf("tls: {cert: %q, key: %q}\n", identity.CertFile, identity.KeyFile)+node("", startReplica(t, "a", stateless)))
	gatewaytest.Equal(t, "plain http", g.Do(http.MethodGet, "/health", "").Status, http.StatusBadRequest)
	for _, http2 := range []bool{false, true} {
		client := gatewaytest.NewClient(t, strings.Replace(g.URL, "http:", "https:", 1))
		client.HTTP.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: identity.Pool}, ForceAttemptHTTP2: http2}
		gatewaytest.Equal(t, "a call", client.MustCall("n", "who", "{}"), "a")
	}
}

func TestPrivateCAAndClientCertificateTowardANode(t *testing.T) {
	server, client := tlstest.New(t, "127.0.0.1"), tlstest.New(t, "127.0.0.1")
	r := newReplica(t, "a", stateless)
	r.TLS = &tls.Config{Certificates: []tls.Certificate{server.Pair}, ClientCAs: client.Pool, ClientAuth: tls.RequireAndVerifyClientCert}
	r.StartTLS()
	ca, pair := fmt.Sprintf("ca: %q", server.CertFile), fmt.Sprintf("cert: %q, key: %q", client.CertFile, client.KeyFile)

	g := gatewaytest.Start(t, node("tls: {"+ca+", "+pair+"}", r))
	gatewaytest.Equal(t, "a call", g.MustCall("n", "who", "{}"), "a")
	for _, lacking := range []string{ca, pair} {
		g.Reload(node("tls: {"+lacking+"}", r))
		failure := g.Call("n", "who", "{}").Failure()
		if failure.Code != nodes.Unavailable && failure.Code != nodes.CircuitOpen || failure.MayHaveRun {
			t.Errorf("with only %s a call gives %+v", lacking, failure)
		}
		gatewaytest.Eventually(t, "the reason at /api/nodes", func() bool {
			return strings.Contains(report(t, g).Get("last_error").Text(), "certificate")
		})
	}
	gatewaytest.Equal(t, "calls that ran", r.ran.Load(), 1)
}

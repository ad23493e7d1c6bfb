package fleet_test

import (
	"net"
	"net/http"
	"strings"
	"testing"

	"mcpedge/router/internal/gatewaytest"
)

func TestDrainFailsReadinessFirstAndFinishesCalls(t *testing.T) {
	t.Parallel()
	r := startReplica(t, "a", stateless)
	g := gatewaytest.Start(t, "drain: {delay: 5s, grace: 5m}\n"+node("", r))
	gatewaytest.Equal(t, "/ready", g.Do(http.MethodGet, "/ready", "").Status, http.StatusOK)
	client := gatewaytest.NewClient(t, g.URL)
	client.Initialize("{}").Standing() // which must not hold up the stop
	reply := hold(t, client)
	gatewaytest.Receive(t, "the call to arrive", r.held)

	stopped := make(chan struct{})
	go func() { g.Stop(); close(stopped) }()
	gatewaytest.Eventually(t, "/ready to fail", func() bool { return client.Do(http.MethodGet, "/ready", "").Status == http.StatusServiceUnavailable })
	gatewaytest.Equal(t, "/health in the delay", client.Do(http.MethodGet, "/health", "").Status, http.StatusOK)
	gatewaytest.Equal(t, "a call in the delay", client.MustCall("n", "who", "{}"), "a")

	gatewaytest.Eventually(t, "the listener to close", func() bool {
		conn, err := net.Dial("tcp", strings.TrimPrefix(g.URL, "http://"))
		if err == nil {
			conn.Close()
		}
		return err != nil
	})
	close(r.release)
	gatewaytest.Equal(t, "the call in flight", gatewaytest.Receive(t, "its reply", reply).Text(), "a")
	gatewaytest.Receive(t, "the stop", stopped)
}

func TestDrainEndsWithItsGrace(t *testing.T) {
	r := startReplica(t, "a", stateless)
	g := gatewaytest.Start(t, "drain: {grace: 50ms}\n"+node("", r))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		request := gatewaytest.Request("tools/call", gatewaytest.CallParams("n", "hold", "{}"))
		if response, err := g.HTTP.Post(g.URL+"/mcp", "application/json", strings.NewReader(request)); err == nil {
			response.Body.Close()
		}
	}()
	gatewaytest.Receive(t, "the call to arrive", r.held)
	g.Stop()
	gatewaytest.Receive(t, "the call to be broken off", ended)
	gatewaytest.Contains(t, g.Log(), "grace period is over")
}

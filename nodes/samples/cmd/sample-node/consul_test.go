//go:build external && unix

package main

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpedge/discovery/consul/consultest"
)

func TestStaysRegisteredUntilItStops(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	agent, err := consultest.New(t.TempDir(), nil)
	must(err)
	t.Cleanup(agent.Kill)
	awaitHealthy := func() *api.AgentService {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
			entries, _, err := agent.Client.Health().Service("math", "mcp", true, nil)
			must(err)
			if len(entries) == 1 {
				return entries[0].Service
			}
		}
		t.Fatal("the node is not registered")
		return nil
	}

	t.Setenv("CONSUL_HTTP_ADDR", agent.Address)
	node := program(t, "math", "--listen", "127.0.0.1:0", "--consul")
	node.Stderr = t.Output()
	must(node.Start())
	must(agent.Run(t.Context()))
	service := awaitHealthy()
	expectSum(t, &mcp.StreamableClientTransport{Endpoint: fmt.Sprintf("http://%s:%d%s", service.Address, service.Port, service.Meta["mcp_path"])})

	must(agent.Client.Agent().ServiceDeregister(service.ID))
	awaitHealthy()

	must(node.Process.Signal(syscall.SIGTERM))
	must(node.Wait())
	left, err := agent.Client.Agent().Services()
	if err != nil || len(left) > 0 {
		t.Errorf("after the stop Consul has %v (%v)", left, err)
	}
}

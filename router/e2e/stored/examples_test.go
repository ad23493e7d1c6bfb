//go:build external && linux

package stored_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"mcpedge/router/internal/gatewaytest"
)

func TestExampleTools(t *testing.T) {
	g := gatewaytest.Start(t, registryOn+"sandbox: {limits: {timeout: 2m}}")
	register := exec.Command("../../../scripts/examples/register.sh")
	register.Env = append(os.Environ(), "MCPEDGE_URL="+g.URL, "MCPEDGE_KEY="+opsKey)
	if output, err := register.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	ann := g.As(annKey)
	for _, c := range [][3]string{
		{"echo_message", `{"message":"$(id) 'é'"}`, "$(id) 'é'"},
		{"query_json", `{"data":{"a":[{"n":1},{"n":2}]},"filter":".a[].n"}`, "1\n2"},
		{"query_json", `{"data":3,"filter":"-."}`, "-3"},
	} {
		if got := ann.MustCall("registry", c[0], c[1]); got != c[2] {
			t.Errorf("%s %s = %q, want %q", c[0], c[1], got, c[2])
		}
	}
	// More failures than would open the node's breaker.
	for range 6 {
		gatewaytest.Contains(t, ann.Call("registry", "query_json", `{"data":1,"filter":".["}`).Text(), "exit status 3", "syntax error")
	}
	ann.MustCall("registry", "echo_message", `{"message":"still here"}`)

	reader := fmt.Sprintf(`{"name":"reader","description":"d","inputSchema":{"type":"object"},"command":["cat",%q,%q]}`,
		g.ConfigFile, filepath.Join(filepath.Dir(g.ConfigFile), "data", "secret"))
	gatewaytest.Contains(t, g.As(opsKey).Do("POST", "/api/register-tool", reader).Body, `"version":1`)
	refused := ann.Call("registry", "reader", "{}").Text()
	gatewaytest.Contains(t, refused, "config.yaml: No such file", "secret: No such file")
	lacks(t, refused, opsKey)
}

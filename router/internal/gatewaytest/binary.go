package gatewaytest

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// Binary builds the gateway as make build does, and returns its path. It goes
// into the checkout's bin/test, where the go command leaves it alone while it is current.
func Binary(t testing.TB) string {
	t.Helper()
	module, err := exec.Command("go", "env", "GOMOD").Output()
	Must(t, err)
	path := filepath.Join(filepath.Dir(strings.TrimSpace(string(module))), "bin", "test", "mcpedge")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	build := exec.Command("go", "build", "-o", path, "mcpedge/router/cmd/mcpedge")
	build.Env = append(build.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the gateway: %v\n%s", err, output)
	}
	return path
}

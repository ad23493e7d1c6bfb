//go:build unix

package config_test

import (
	"bufio"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"mcpedge/router/internal/gatewaytest"
)

func command(t *testing.T, binary, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
	return cmd
}

func TestServingAClientsFileAndSIGHUP(t *testing.T) {
	n, dir := serveNode(t), t.TempDir()
	gatewaytest.WriteFile(t, filepath.Join(dir, "mcp.json"), fmt.Sprintf(`{"mcpServers": {
	  "My Notes": {"url": %q}, // a comment
	  "gateway": {"command": "mcpedge", "args": ["stdio"]},
	}}`, n.url))
	serve := command(t, gatewaytest.Binary(t), dir, "serve", "--config", "mcp.json", "--listen", "127.0.0.1:0")
	stderr, err := serve.StderrPipe()
	gatewaytest.Must(t, err)
	gatewaytest.Must(t, serve.Start())
	lines := make(chan string, 1000)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(stderr); scanner.Scan(); {
			lines <- scanner.Text()
		}
	}()
	await := func(pattern string) string {
		for {
			line := gatewaytest.Receive(t, pattern, lines)
			if line == "" {
				t.Fatalf("the gateway ended before it logged %s", pattern)
			}
			if found := regexp.MustCompile(pattern).FindStringSubmatch(line); found != nil {
				return found[1]
			}
		}
	}
	client := gatewaytest.NewClient(t, await(`listening.*(http://[\d.:]+)`))
	session := client.MustCall("my-notes", "session", "{}")

	// No file has changed, so only the signal can cause this reload.
	gatewaytest.Must(t, serve.Process.Signal(syscall.SIGHUP))
	if count := await(`config reloaded.*nodes=(\d+)`); count != "1" {
		t.Errorf("%s nodes, want 1", count)
	}
	if client.MustCall("my-notes", "session", "{}") != session {
		t.Error("the node lost its session")
	}
	client.HTTP.CloseIdleConnections()
	gatewaytest.Must(t, serve.Process.Signal(syscall.SIGTERM))
	gatewaytest.Must(t, serve.Wait())
}

func TestCheck(t *testing.T) {
	n, dir, binary := serveNode(t), t.TempDir(), gatewaytest.Binary(t)
	running := gatewaytest.Start(t, nodesAt(n.url, "a"))
	running.AwaitStatus("a", "up")
	gatewaytest.WriteFile(t, filepath.Join(dir, "config.yaml"), nodesAt(n.url, "a")+"confirm: [a/wait, a/wiat]")
	gatewaytest.WriteFile(t, filepath.Join(dir, "bad.yaml"), "nodes:\n  - url: http://h\n    timeout: 30")
	for _, test := range []struct {
		args   string
		status int
		want   string
	}{
		{"check --strict", 0, "ok: " + filepath.Join(dir, "config.yaml")},
		{"check --json", 0, `"node_id": "a"`},
		{"check --live --url " + running.URL, 0, `warning: confirm: "a/wiat" matches no known tool` + "\nok:"},
		{"check --live --strict --url " + running.URL, 1, "--strict allows no warning"},
		{"check --config bad.yaml", 1, "error: bad.yaml:3: nodes[0].timeout: unknown key; did you mean timeouts?"},
		{"check bad.yaml --json", 1, `"bad.yaml:3: nodes[0].timeout`},
	} {
		check := command(t, binary, dir, strings.Fields(test.args)...)
		output, err := check.CombinedOutput()
		if check.ProcessState.ExitCode() != test.status || !strings.Contains(string(output), test.want) {
			t.Errorf("mcpedge %s: %v\n%s\nwant status %d and %s", test.args, err, output, test.status, test.want)
		}
	}
}

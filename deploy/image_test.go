//go:build external && linux

package deploy_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"mcpedge/discovery/consul/consultest"
)

const maxImageBytes = 80 << 20

// The limits are explicit because Podman's own exceed what some hosts allow.
var limits = []string{"--runtime", "runc", "--ulimit", "nofile=4096:4096", "--ulimit", "nproc=4096:4096"}

// build returns the name of a new image, which lasts as long as the test.
func build(t *testing.T, args ...string) string {
	name := "localhost/mcpedge-test-" + strings.ToLower(rand.Text())
	run(t, "podman", slices.Concat([]string{"build", "--pull=never", "--network=none", "--layers=false", "--tag", name}, limits, args)...)
	t.Cleanup(func() { run(t, "podman", "rmi", name) })
	return name
}

// toolchain stands in for the golang image, so that nothing is pulled: it is
// busybox with this machine's Go, modules and build cache mounted. The result
// is the arguments that build the Containerfile with it.
func toolchain(t *testing.T) []string {
	dir := t.TempDir()
	busybox, err := exec.LookPath("busybox")
	must(t, err)
	// Debian's busybox package, unlike busybox-static, needs the C library.
	libraries, _ := exec.Command("ldd", busybox).Output()
	files := slices.DeleteFunc(strings.Fields(string(libraries)), func(word string) bool { return !filepath.IsAbs(word) })
	must(t, os.MkdirAll(filepath.Join(dir, "root", "bin"), 0o755))
	run(t, "cp", slices.Concat([]string{"--parents", "--dereference", "--target-directory", filepath.Join(dir, "root"), "/etc/ssl/certs/ca-certificates.crt"}, files)...)
	run(t, "cp", busybox, filepath.Join(dir, "root", "bin", "busybox"))
	recipe := `FROM scratch
COPY root/ /
RUN ["/bin/busybox", "--install", "-s", "/bin"]
RUN mkdir -p /tmp
ENV PATH=/bin:` + run(t, "go", "env", "GOROOT") + "/bin GOPROXY=off GOTOOLCHAIN=local"
	args := []string{"--build-arg", "VERSION=1.2.3", "--file", "Containerfile"}
	// Sources keep their paths, so that what the build cache holds of them is of use.
	for _, name := range []string{"GOROOT", "GOMODCACHE"} {
		path := run(t, "go", "env", name)
		recipe, args = recipe+" "+name+"="+path, append(args, "--volume", path+":"+path+":ro")
	}
	recipe, args = recipe+" GOCACHE=/cache", append(args, "--volume", run(t, "go", "env", "GOCACHE")+":/cache")
	write(t, dir, "Containerfile", recipe)
	return append(args, "--build-arg", "GO_IMAGE="+build(t, dir))
}

// confined is how Compose and Kubernetes run the images.
func confined(args ...string) []string {
	return slices.Concat([]string{"run", "--read-only", "--cap-drop=all", "--security-opt=no-new-privileges"}, limits, args)
}

func startContainer(t *testing.T, args ...string) string {
	id := run(t, "podman", confined(append([]string{"--detach", "--network=host"}, args...)...)...)
	t.Cleanup(func() {
		if t.Failed() {
			output, _ := exec.Command("podman", "logs", id).CombinedOutput()
			t.Logf("the container said:\n%s", output)
		}
		run(t, "podman", "rm", "--force", "--volumes", "--time=1", id)
	})
	return id
}

func TestImage(t *testing.T) {
	recipe := toolchain(t)
	gateway := build(t, slices.Concat(recipe, []string{".."})...)
	samples := build(t, slices.Concat(recipe, []string{"--target", "samples", ".."})...)

	t.Run("is small, versioned and not root", func(t *testing.T) {
		user, written, _ := strings.Cut(run(t, "podman", "image", "inspect", "--format", "{{.User}} {{.Size}}", gateway), " ")
		if size, err := strconv.Atoi(written); err != nil || size > maxImageBytes || user != "65532:65532" {
			t.Errorf("the user is %s and the size %s", user, written)
		}
		t.Logf("the image has %s bytes", written)
		if version := run(t, "podman", confined("--rm", "--network=none", gateway, "version")...); !strings.Contains(version, "1.2.3") {
			t.Errorf("the version is %q", version)
		}
	})
	t.Run("will not serve without a key", func(t *testing.T) {
		output, err := exec.Command("podman", confined("--rm", "--network=none", "--timeout=60", gateway)...).CombinedOutput()
		if err == nil || !strings.Contains(string(output), "auth: none") {
			t.Errorf("got %v: %s", err, output)
		}
	})
	for _, dir := range []string{"compose/gateway", "kubernetes", "systemd"} {
		t.Run("takes the config in "+dir, func(t *testing.T) {
			path, err := filepath.Abs(dir)
			must(t, err)
			args := []string{"--rm", "--network=none", "--volume", path + ":/etc/mcpedge:ro", "--env", "OPS_KEY=" + rand.Text(), "--env", "MCPEDGE_SECRET=" + rand.Text() + rand.Text()}
			if dir == "systemd" {
				args = append(args, "--env", "MCPEDGE_LISTEN=")
			}
			run(t, "podman", confined(append(args, gateway, "check", "--config", "config.yaml")...)...)
		})
	}
	t.Run("calls a node found in Consul, and stops cleanly", func(t *testing.T) { callThroughContainers(t, gateway, samples) })
}

func callThroughContainers(t *testing.T, gateway, samples string) {
	agent, key := consultest.Start(t, nil), rand.Text()
	ports, err := consultest.FreePorts(1)
	must(t, err)
	address := fmt.Sprint("127.0.0.1:", ports[0])
	startContainer(t, "--env", "CONSUL_HTTP_ADDR="+agent.Address, samples, "math", "--listen", "127.0.0.1:0", "--consul")
	id := startContainer(t, "--volume", "/var/lib/mcpedge", "--env", "MCPEDGE_LISTEN="+address,
		"--env", "MCPEDGE_CONSUL_ADDRESS="+agent.Address, "--env", "MCP_API_KEY="+key, gateway)

	eventually(t, func() error {
		const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"call_node_tool",` +
			`"arguments":{"node_id":"math-mcp","tool_name":"math_add","arguments":{"a":2,"b":3}}}}`
		response, err := http.Post("http://"+address+"/mcp/"+key, "application/json", strings.NewReader(call))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if reply, _ := io.ReadAll(response.Body); !strings.Contains(string(reply), `{"result":5}`) {
			return fmt.Errorf("2 + 3 gives %s", reply)
		}
		return nil
	})
	// The probes of Kubernetes carry no key.
	for _, route := range []string{"/health", "/ready"} {
		response, err := http.Get("http://" + address + route)
		must(t, err)
		response.Body.Close()
		if response.StatusCode != http.StatusOK {
			t.Errorf("%s answers %s", route, response.Status)
		}
	}
	run(t, "podman", "stop", "--time=60", id)
	if status := run(t, "podman", "inspect", "--format", "{{.State.ExitCode}}", id); status != "0" {
		t.Errorf("SIGTERM ends it with status %s", status)
	}
}

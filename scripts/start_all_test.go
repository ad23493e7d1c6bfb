//go:build external && unix

// Package scripts_test runs the start scripts as a new user does, on the ports
// that they really use.
package scripts_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

var (
	bash       = []string{"./start_all.sh"}
	powerShell = []string{"pwsh", "-NoProfile", "-File", "start_all.ps1"}
)

func TestScriptsServeTheSamplesUntilInterrupted(t *testing.T) {
	for name, c := range map[string]struct {
		command  []string
		mathNode string
	}{
		"bash":                   {bash, "localhost-8001-mcp"},
		"bash with Consul":       {append(bash, "--consul"), "math-mcp"},
		"PowerShell":             {powerShell, "localhost-8001-mcp"},
		"PowerShell with Consul": {append(powerShell, "-Consul"), "math-mcp"},
	} {
		t.Run(name, func(t *testing.T) {
			interrupt := start(t, c.command)
			awaitReply(t, `"name":"list_nodes"`, `\"status\":\"up\"`, 4)
			awaitReply(t, `"name":"call_node_tool","arguments":{"node_id":"`+c.mathNode+`","tool_name":"math_add","arguments":{"a":2,"b":3}}`, `{"result":5}`, 1)
			interrupt()
			for _, port := range []int{8001, 8002, 8003, 8004, 8500, 8787} {
				if conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
					conn.Close()
					t.Errorf("port %d is still served", port)
				}
			}
		})
	}
}

func TestScriptsNameABusyPort(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:8003")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for _, command := range [][]string{bash, powerShell} {
		output, err := exec.Command(command[0], command[1:]...).CombinedOutput()
		if err == nil || !strings.Contains(string(output), "port 8003, which the clock node needs, is in use") {
			t.Errorf("%s gives %v: %s", command, err, output)
		}
	}
}

// start returns once the script has said what to try. The function that it
// returns does what Ctrl-C does, and waits for the script.
func start(t *testing.T, command []string) (interrupt func()) {
	t.Setenv("POWERSHELL_TELEMETRY_OPTOUT", "1")
	script := exec.Command(command[0], command[1:]...)
	script.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	script.Stderr, script.WaitDelay = t.Output(), 10*time.Second
	stdout, err := script.StdoutPipe()
	if err == nil {
		err = script.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	interrupt = func() {
		if script.ProcessState == nil {
			_ = syscall.Kill(-script.Process.Pid, syscall.SIGINT) // It may have failed by itself.
			_ = script.Wait()                                     // The ports tell how it went.
		}
	}
	t.Cleanup(interrupt)
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if strings.Contains(lines.Text(), "Ctrl-C") {
			return interrupt
		}
	}
	t.Fatal("the script ended before it had started everything")
	return nil
}

func awaitReply(t *testing.T, params, want string, times int) {
	t.Helper()
	request := `{"jsonrpc":"2.0","id":"4","method":"tools/call","params":{` + params + `}}`
	var reply []byte
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		response, err := http.Post("http://localhost:8787/mcp", "application/json", strings.NewReader(request))
		if err != nil {
			t.Fatal(err)
		}
		reply, _ = io.ReadAll(response.Body)
		response.Body.Close()
		if strings.Count(string(reply), want) == times {
			return
		}
	}
	t.Fatalf("the reply is %s, want %s in it %d times", reply, want, times)
}

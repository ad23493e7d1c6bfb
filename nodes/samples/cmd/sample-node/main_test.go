package main

import (
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const asProgram = "SAMPLE_NODE_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func program(t *testing.T, args ...string) *exec.Cmd {
	t.Setenv(asProgram, "1")
	return exec.CommandContext(t.Context(), os.Args[0], args...)
}

func expectSum(t *testing.T, transport mcp.Transport) {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "math_add", Arguments: map[string]int{"a": 2, "b": 3}})
	if err != nil {
		t.Fatal(err)
	}
	if got := result.Content[0].(*mcp.TextContent).Text; got != `{"result":5}` {
		t.Errorf("2 + 3 gives %s", got)
	}
}

func TestServesOverStdio(t *testing.T) {
	expectSum(t, &mcp.CommandTransport{Command: program(t, "math", "--stdio")})
}

func TestBusyPortIsNamed(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	output, err := program(t, "math", "--listen", taken.Addr().String()).CombinedOutput()
	if err == nil || !strings.Contains(string(output), taken.Addr().String()) || !strings.Contains(string(output), "--listen") {
		t.Errorf("got %v: %s", err, output)
	}
}

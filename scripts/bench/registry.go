package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

const (
	maxCommandRatio = 2
	// echoProgram does next to nothing, so that the sandbox's cost is all there is.
	echoProgram = "/bin/cat"
	bareFlags   = "--unshare-all --die-with-parent --ro-bind / / --proc /proc --dev /dev"
)

// registry compares the time of one call after another. CPU would miss a part
// on both sides, since bubblewrap does not wait for the last of its processes.
func (b *bench) registry(ctx context.Context) error {
	b.heading("Tool registry")
	if _, err := exec.LookPath("bwrap"); err != nil {
		b.note("Not measured: bwrap is not on PATH.")
		return nil
	}
	tool, err := b.commandTool(ctx)
	if err != nil {
		return err
	}
	bare := &load{name: "bare bubblewrap", id: os.Getpid(), callers: []func(context.Context) error{runBare}}
	if err := b.compare(ctx, bare, tool); err != nil {
		return err
	}
	b.table("Run of `cat`", "Runs", "Median time", "Ratio", "Target")
	b.row(bare.name, strconv.Itoa(bare.total().calls), duration(bare.p50()), "", "")
	b.row(append([]string{tool.name, strconv.Itoa(tool.total().calls), duration(tool.p50())}, b.atMost(ratio(tool.p50(), bare.p50()), maxCommandRatio)...)...)
	return nil
}

func (b *bench) commandTool(ctx context.Context) (*load, error) {
	key := rand.Text()
	g, err := b.startGateway(ctx, fmt.Sprintf("keys: [{name: ops, key: %q, admin: true}]\nregistry: {enabled: true}\n", key))
	if err != nil {
		return nil, err
	}
	definition := `{"name":"echo","description":"Returns its arguments.","inputSchema":{"type":"object"},"command":["` + echoProgram + `"]}`
	if _, err := g.route("/api/register-tool", bearer(key)).exchange(ctx, http.MethodPost, definition); err != nil {
		return nil, err
	}
	return newLoad(ctx, "command tool, through the gateway", g.ID(), newTarget(g.url(), bearer(key)), 1,
		fill(paramsFor("registry"), "echo", smallArguments), expectResult(textResult(smallArguments)))
}

func runBare(ctx context.Context) error {
	command := exec.CommandContext(ctx, "bwrap", append(strings.Fields(bareFlags), echoProgram)...)
	command.Stdin = strings.NewReader(smallArguments)
	output, err := command.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	if string(output) != smallArguments {
		return fmt.Errorf("wrong output: %s", output)
	}
	return nil
}

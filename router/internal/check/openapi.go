package check

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpedge/nodes/openapi"
	"mcpedge/router/internal/version"
)

// openAPI reads a node's document, and returns what became of its operations.
func (c *checker) openAPI(ctx context.Context, id string, settings openapi.Config) string {
	report, err := openapi.Inspect(ctx, settings)
	for _, skipped := range report.Skipped {
		c.warn("node %s: skipped %s", id, skipped)
	}
	for _, warning := range report.Warnings {
		c.warn("node %s: %s", id, warning)
	}
	if err == nil {
		c.tools[id], err = toolNames(ctx, settings)
	}
	if err != nil {
		c.fail("node %s: %v", id, err)
		return ""
	}
	return fmt.Sprintf("tools: %d, excluded: %d, skipped: %d", report.Tools, report.Excluded, len(report.Skipped))
}

func toolNames(ctx context.Context, settings openapi.Config) ([]string, error) {
	hosted, err := openapi.New(ctx, settings, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	serverSide, clientSide := mcp.NewInMemoryTransports()
	served, err := hosted.Server.Connect(ctx, serverSide, nil)
	if err != nil {
		return nil, err
	}
	defer served.Close()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "mcpedge", Version: version.Number}, nil).Connect(ctx, clientSide, nil)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	var names []string
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		names = append(names, tool.Name)
	}
	return names, nil
}

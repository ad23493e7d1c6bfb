package check

import (
	"context"
	"fmt"

	"mcpedge/nodes/openapi"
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
	if err != nil {
		c.fail("node %s: %v", id, err)
		return ""
	}
	c.tools[id] = report.Tools
	return fmt.Sprintf("tools: %d, excluded: %d, skipped: %d", len(report.Tools), report.Excluded, len(report.Skipped))
}

package router

import (
	"sync/atomic"

	"mcpedge/discovery"
	"mcpedge/router/internal/catalog"
	"mcpedge/router/internal/config"
	"mcpedge/router/internal/pin"
)

type pinsPart struct{ open atomic.Pointer[pin.Pins] }

// preparePins opens the pins if any node has them.
func (g *Gateway) preparePins(*config.Config) error { return nil }

func (g *Gateway) inspect(node discovery.Node, caller string, segment *catalog.Segment) {}

func (g *Gateway) approved(node string, tool *catalog.Tool) bool {
	pins := g.pins.open.Load()
	return pins != nil && pins.Approved(node, tool.Name, tool.Digest)
}

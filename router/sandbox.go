package router

import (
	"mcpedge/nodes/sandbox"
	"mcpedge/router/internal/config"
)

type sandboxPart struct{ *sandbox.Sandbox }

func (g *Gateway) startSandbox(cfg *config.Config) error {
	g.sandbox.Sandbox = sandbox.New(cfg.Sandbox, sandbox.Options{})
	return nil
}

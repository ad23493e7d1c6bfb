package router

import (
	"mcpedge/router/internal/admin/console"
	"mcpedge/router/internal/config"
)

func (g *Gateway) startConsole(*config.Config) error {
	console.Routes(g.public, g.admin.IsAdmin)
	return nil
}

package router

import "mcpedge/router/internal/config"

func (g *Gateway) startConsole(*config.Config) error { return nil }

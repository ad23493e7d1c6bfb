package router

import "mcpedge/router/internal/config"

func (g *Gateway) startRegistry(*config.Config) error { return nil }

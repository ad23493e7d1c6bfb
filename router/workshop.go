package router

import "mcpedge/router/internal/config"

func (g *Gateway) startWorkshop(*config.Config) error { return nil }

package router

import (
	"mcpedge/discovery"
	"mcpedge/router/internal/config"
	"mcpedge/router/internal/pool"
)

type credentialsPart struct{}

// prepareCredentials opens the vault if any node needs a sign-in.
func (g *Gateway) prepareCredentials(*config.Config) error { return nil }

func (g *Gateway) httpBackend(discovery.Node) pool.Backend { return pool.Backend{} }

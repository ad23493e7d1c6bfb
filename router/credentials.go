package router

import (
	"net/http"
	"slices"
	"sync/atomic"

	"mcpedge/discovery"
	"mcpedge/router/internal/config"
	"mcpedge/router/internal/credential"
	"mcpedge/router/internal/pool"
	"mcpedge/router/internal/upstream"
)

type credentialsPart struct {
	vault atomic.Pointer[credential.Vault]
}

func needsLogin(node discovery.Node) bool {
	return node.OAuth != nil && credential.NeedsLogin(*node.OAuth)
}

// prepareCredentials opens the vault if any node needs a sign-in.
func (g *Gateway) prepareCredentials(cfg *config.Config) error {
	if !slices.ContainsFunc(configuredNodes(cfg), needsLogin) {
		return nil
	}
	secrets, err := Secrets(cfg)
	if err != nil {
		return err
	}
	if vault := g.credentials.vault.Load(); vault != nil {
		return vault.SetSecrets(secrets)
	}
	db, err := g.openStore()
	if err != nil {
		return err
	}
	vault, err := credential.OpenVault(g.ctx, db, secrets, g.log)
	if err != nil {
		return err
	}
	g.credentials.vault.Store(vault)
	g.onClose(vault.Close)
	return nil
}

func (g *Gateway) httpBackend(node discovery.Node) pool.Backend {
	if node.OAuth == nil || len(node.URLs) == 0 {
		return pool.Backend{}
	}
	target, transport, err := oauthNode(node)
	if err != nil {
		return pool.Backend{} // Connecting fails on the same files, and reports it.
	}
	var source *credential.Source
	if needsLogin(node) {
		source = g.credentials.vault.Load().Source(target)
	} else {
		source = credential.ClientCredentials(target, g.log)
	}
	return pool.Backend{Tokens: source, Close: func() {
		source.Close()
		transport.CloseIdleConnections()
	}}
}

// oauthNode names a node by its first URL, and reaches its issuer with its own TLS settings.
func oauthNode(node discovery.Node) (target credential.Node, transport *http.Transport, err error) {
	transport = http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, err = upstream.LoadTLS(node.TLS)
	return credential.Node{ID: node.ID, URL: node.URLs[0], OAuth: *node.OAuth, Transport: transport}, transport, err
}

package router

import (
	"net/http"
	"path/filepath"

	"mcpedge/nodes/gitrepo"
	"mcpedge/router/internal/access"
	"mcpedge/router/internal/config"
	"mcpedge/router/internal/pool"
	"mcpedge/router/internal/wire"
)

type gitPart struct{ cache *gitrepo.Cache }

func (g *Gateway) startGit(cfg *config.Config) error {
	g.git.cache = gitrepo.NewCache(filepath.Join(string(cfg.DataDir), "git"), g.sandbox.Sandbox, cfg.Git.Build)
	g.onClose(g.git.cache.Close)
	return nil
}

func (g *Gateway) gitBackend(settings *gitrepo.Config) pool.Backend {
	return pool.Backend{Program: g.git.cache.Server(*settings, ""), Settings: string(wire.Marshal(settings))}
}

// namedNode returns the ID of the node that a request's query names, or "" for
// the three tools. If it is not ok, the request has been answered.
func (g *Gateway) namedNode(_ http.ResponseWriter, r *http.Request, _ *access.Caller) (id string, ok bool) {
	return r.URL.Query().Get("name"), true
}

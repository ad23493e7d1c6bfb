package router

import (
	"mcpedge/discovery"
	"mcpedge/discovery/consul"
	"mcpedge/router/internal/config"
)

type consulPart struct{ source *consul.Source }

func (g *Gateway) startConsul(cfg *config.Config) (err error) {
	if cfg.Consul == nil {
		return nil
	}
	if g.consul.source, err = consul.New(*cfg.Consul, cfg.ConsulSettings(), g.log); err != nil {
		return err
	}
	g.tasks.Go(func() {
		g.consul.source.Watch(g.ctx, func(change discovery.Change) { g.merger.Apply(discovery.Consul, change) })
	})
	return nil
}

func (g *Gateway) reconfigureConsul(cfg *config.Config) {
	if g.consul.source != nil {
		g.consul.source.Configure(cfg.ConsulSettings())
	}
}

func (g *Gateway) consulProblem() string {
	if g.consul.source == nil || g.consul.source.State().Connected {
		return ""
	}
	return g.consul.source.State().LastError
}

// consulPending reports whether Consul has yet to answer, or to fail, for the first time.
func (g *Gateway) consulPending() bool {
	if g.consul.source == nil {
		return false
	}
	state := g.consul.source.State()
	return !state.Loaded && state.Failures == 0
}

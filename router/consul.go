package router

import (
	"context"
	"sync/atomic"

	"mcpedge/discovery"
	"mcpedge/discovery/consul"
	"mcpedge/router/internal/config"
)

type consulPart struct {
	// source is nil while discovery is off.
	source atomic.Pointer[consul.Source]
	// late is set if a reload turned discovery on.
	late atomic.Bool
	// next is what the config being applied asks for, and stop ends the running source.
	next *consul.Source
	stop func()
}

// prepareConsul reads the files that the settings name, and contacts nobody.
func (g *Gateway) prepareConsul(cfg *config.Config) (err error) {
	if g.consul.next = nil; cfg.Consul != nil {
		g.consul.next, err = consul.New(*cfg.Consul, cfg.ConsulSettings(), g.log)
	}
	return err
}

// reconfigureConsul starts, changes or stops discovery, as prepareConsul has found.
func (g *Gateway) reconfigureConsul(*config.Config) {
	switch running, next := g.consul.source.Load(), g.consul.next; {
	case running != nil && next != nil:
		running.Adopt(next)
	case running != nil:
		g.consul.stop()
		g.consul.source.Store(nil)
		g.merger.Replace(discovery.Consul, nil)
	case next != nil:
		g.watchConsul(next)
	}
}

func (g *Gateway) watchConsul(source *consul.Source) {
	ctx, cancel := context.WithCancel(g.ctx)
	ended := make(chan struct{})
	g.consul.late.Store(g.address.Load() != nil)
	g.consul.source.Store(source)
	g.consul.stop = func() { cancel(); <-ended }
	g.tasks.Go(func() {
		defer close(ended)
		source.Watch(ctx, func(change discovery.Change) { g.merger.Apply(discovery.Consul, change) })
	})
}

// consulState returns how discovery is doing, and whether it is on.
func (g *Gateway) consulState() (consul.State, bool) {
	if source := g.consul.source.Load(); source != nil {
		return source.State(), true
	}
	return consul.State{}, false
}

func (g *Gateway) consulProblem() string {
	state, _ := g.consulState()
	return state.LastError
}

// consulPending reports whether Consul has yet to be read, or to fail, for the first
// time. A reload does not count: it would take all gateways out of service at once.
func (g *Gateway) consulPending() bool {
	state, on := g.consulState()
	return on && !state.Loaded && !g.consul.late.Load()
}

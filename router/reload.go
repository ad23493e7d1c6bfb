package router

import (
	"context"
	"slices"
	"sync/atomic"

	"mcpedge/discovery"
	"mcpedge/router/internal/config"
)

type reloadPart struct{ problem atomic.Pointer[string] }

func (g *Gateway) reloadProblem() string {
	if problem := g.reload.problem.Load(); problem != nil {
		return *problem
	}
	return ""
}

// apply puts into effect the settings that can change while the gateway runs.
// The steps that can fail come first, so that an error leaves the old ones whole.
func (g *Gateway) apply(cfg *config.Config) error {
	// The old secrets stay in use if this fails, and in the calls that are still running if not.
	g.redactor.Set(slices.Concat(cfg.Secrets(), g.config.Load().Secrets()))
	for _, step := range []func(*config.Config) error{g.preparePins, g.prepareCredentials, g.prepareConsul} {
		if err := step(cfg); err != nil {
			return err
		}
	}
	if err := g.audit.Reload(cfg.Audit); err != nil {
		return err
	}
	if err := g.guard.Reload(cfg.Access); err != nil {
		return err
	}
	g.config.Store(cfg)
	g.logLevel.Set(cfg.Log.Level)
	g.sealer.SetSecrets(g.secrets(cfg))
	g.tools.SetBudget(int(cfg.Limits.ListingBudget))
	g.pool.SetDefaults(cfg.Defaults)
	// Adding before removing leaves no gap for a node that moves between the config and an import.
	g.merger.Apply(discovery.Config, discovery.Change{Put: cfg.Static()})
	g.merger.Replace(discovery.Import, cfg.Imported())
	g.merger.Replace(discovery.Config, cfg.Static())
	g.reconfigureConsul(cfg)
	for _, warning := range cfg.Warnings() {
		g.log.Warn(warning)
	}
	return nil
}

// Watch reloads the config when its files change, and on each signal from force.
func (g *Gateway) Watch(options config.Options, force <-chan struct{}) {
	g.tasks.Go(func() { g.watch(g.ctx, options, force) })
}

func (g *Gateway) watch(ctx context.Context, options config.Options, force <-chan struct{}) {
	config.Watch(ctx, options, g.config.Load(), force, func(cfg *config.Config, err error) {
		if err == nil {
			err = g.apply(cfg)
		}
		if err != nil {
			g.reload.problem.Store(new(err.Error()))
			g.log.Error("the config was not reloaded; the last good one keeps serving", "error", err)
			return
		}
		g.reload.problem.Store(nil)
		g.log.Info("config reloaded", "nodes", len(g.pool.Nodes()))
	})
}

package consul

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	"mcpedge/discovery"
)

// Source is the discovery.Source for one Consul datacenter.
type Source struct {
	client *client
	tag    string
	log    *slog.Logger

	settings     atomic.Pointer[map[string]discovery.Node]
	reconfigured chan struct{}
	state        atomic.Pointer[State]
}

// State is how a Source is doing.
type State struct {
	// Connected says that Consul answers. While it does not, the last known nodes stand.
	Connected bool `json:"connected"`
	// Loaded says that the first reading of the catalog has been reported, or has failed.
	Loaded bool `json:"loaded"`
	// Services counts the services that have a tagged instance.
	Services int `json:"services"`
	// Failures counts the queries that have failed since the start.
	Failures int64 `json:"failures"`
	// LastError is the latest of them, until all queries work again.
	LastError string `json:"last_error,omitempty"`
}

// New returns a source that has not yet contacted Consul. The settings are the
// consul_service entries by service name; each is its node but for the URLs.
func New(cfg Config, settings map[string]discovery.Node, log *slog.Logger) (*Source, error) {
	client, err := newClient(cfg)
	if err != nil {
		return nil, fmt.Errorf("consul: %w", err)
	}
	source := &Source{
		client:       client,
		tag:          cmp.Or(strings.TrimSpace(cfg.Tag), defaultTag),
		log:          log,
		reconfigured: make(chan struct{}, 1),
	}
	source.state.Store(&State{})
	source.Configure(settings)
	return source, nil
}

// Configure replaces the consul_service entries. Watch then reports the nodes
// that they change, whether or not Consul is there.
func (s *Source) Configure(settings map[string]discovery.Node) {
	byName := make(map[string]discovery.Node, len(settings))
	for name, node := range settings {
		byName[strings.ToLower(strings.TrimSpace(name))] = node
	}
	s.settings.Store(&byName)
	select {
	case s.reconfigured <- struct{}{}:
	default:
	}
}

// State returns the current state, without waiting.
func (s *Source) State() State { return *s.state.Load() }

// Watch reports changes until ctx ends. It may be called once.
func (s *Source) Watch(ctx context.Context, report func(discovery.Change)) {
	defer s.client.transport.CloseIdleConnections()
	var followers sync.WaitGroup
	defer followers.Wait()
	hints := make(chan hint)
	for _, q := range []query{s.client.servicesQuery(s.tag), s.client.checksQuery(s.tag), s.client.hostsQuery()} {
		followers.Go(func() { s.client.follow(ctx, q, hints) })
	}
	newWatch(s, report).run(ctx, hints)
}

// Package registration keeps a node registered with Consul while it runs.
package registration

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/hashicorp/consul/api"
)

const (
	heartbeat = time.Second
	// A node that dies is unhealthy after ttl, and forgotten after forgetAfter.
	ttl            = "5s"
	forgetAfter    = "1m"
	requestTimeout = 3 * time.Second
)

// Instance is one running copy of a service, which answers at /mcp.
type Instance struct {
	Service string
	Host    string
	Port    int
}

// Keep registers the instance with the agent that the CONSUL_* variables name,
// and deregisters it when ctx ends. It waits for an agent that is away, and
// registers again with one that has lost its data.
func Keep(ctx context.Context, instance Instance, log *slog.Logger) error {
	client, err := api.NewClient(api.DefaultNonPooledConfig())
	if err != nil {
		return fmt.Errorf("consul: %w", err)
	}
	entry := entry{agent: client.Agent(), service: instance.definition()}
	var registered, failing bool
	for {
		if !registered || entry.renew() != nil {
			err := entry.add()
			if err == nil {
				log.Info("registered with Consul", "id", entry.service.ID)
			} else if !failing {
				log.Warn("cannot register with Consul; will keep trying", "error", err)
			}
			registered, failing = err == nil, err != nil
		}
		select {
		case <-time.After(heartbeat):
		case <-ctx.Done():
			if err := entry.remove(); err != nil {
				log.Warn("cannot deregister from Consul", "error", err)
			}
			return nil
		}
	}
}

func (i Instance) definition() *api.AgentServiceRegistration {
	id := fmt.Sprintf("%s-%s-%d", i.Service, i.Host, i.Port)
	return &api.AgentServiceRegistration{
		ID:      id,
		Name:    i.Service,
		Address: i.Host,
		Port:    i.Port,
		Tags:    []string{"mcp"},
		Meta:    map[string]string{"mcp_path": "/mcp"},
		Check: &api.AgentServiceCheck{
			CheckID:                        id,
			TTL:                            ttl,
			Status:                         api.HealthPassing,
			DeregisterCriticalServiceAfter: forgetAfter,
		},
	}
}

// An entry's requests are never cancelled, only timed out: a registration that
// was abandoned halfway could land after the deregistration.
type entry struct {
	agent   *api.Agent
	service *api.AgentServiceRegistration
}

func (e entry) renew() error {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	return e.agent.UpdateTTLOpts(e.service.Check.CheckID, "", api.HealthPassing, new(api.QueryOptions).WithContext(ctx))
}

func (e entry) add() error {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	return e.agent.ServiceRegisterOpts(e.service, api.ServiceRegisterOpts{}.WithContext(ctx))
}

func (e entry) remove() error {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	return e.agent.ServiceDeregisterOpts(e.service.ID, new(api.QueryOptions).WithContext(ctx))
}

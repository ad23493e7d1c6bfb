package consul

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/consul/api"
	"golang.org/x/sync/errgroup"
)

type instance struct{ host, service, id string }

// A survey holds the version of each tagged instance. Where a few hosts carry
// many services, comparing two is a far cheaper way than a sweep to find out
// what a registration has changed.
type survey map[instance]string

// survey reads each host's services. It returns nil if a sweep of the listed
// services is about as cheap, or if it cannot account for them all.
func (c *client) survey(blocking *api.QueryOptions, tag string, listed []string) survey {
	if len(listed) <= batchSize {
		return nil
	}
	options := *blocking
	options.WaitIndex = 0
	hosts, _, err := c.api.Catalog().Nodes(&options)
	if err != nil || len(hosts) > len(listed)/2 || slices.Contains(hosts, nil) {
		return nil
	}
	var (
		group errgroup.Group
		mu    sync.Mutex
	)
	found, seen := survey{}, map[string]bool{}
	group.SetLimit(readers)
	for _, host := range hosts {
		group.Go(func() error {
			if err := c.pace.Wait(options.Context()); err != nil {
				return err
			}
			content, _, err := c.api.Catalog().Node(host.Node, &options)
			if content == nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			for id, service := range content.Services {
				if service != nil && hasTag(service.Tags, tag) {
					name := strings.ToLower(service.Service)
					found[instance{host.Node, name, id}], seen[name] = strconv.FormatUint(service.ModifyIndex, 10), true
				}
			}
			return nil
		})
	}
	if group.Wait() != nil || slices.ContainsFunc(listed, func(name string) bool { return !seen[name] }) {
		return nil
	}
	return found
}

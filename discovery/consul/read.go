package consul

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// A reading is the outcome of asking for one service.
type reading struct {
	name    string
	service service
	err     error
}

// read returns nothing if ctx ends, since that is no failure of Consul's.
func (t *target) read(ctx context.Context, names map[string]bool) []reading {
	batch := make([]reading, 0, len(names))
	if t.client.pace.WaitN(ctx, len(names)) != nil {
		return nil
	}
	var group errgroup.Group
	group.SetLimit(readers)
	for name := range names {
		batch = append(batch, reading{name: name})
		result := &batch[len(batch)-1]
		group.Go(func() error {
			entries, err := t.client.instances(ctx, name, t.tag)
			result.service, result.err = newService(name, entries), err
			return nil
		})
	}
	_ = group.Wait() // Each reading holds its own error.
	if ctx.Err() != nil {
		return nil
	}
	return batch
}

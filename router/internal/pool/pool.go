// Package pool keeps every node usable: it chooses among replicas, holds
// sessions and processes, watches health, and fetches tool lists.
package pool

import (
	"context"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcpedge/discovery"
	"mcpedge/nodes"
	"mcpedge/router/internal/call"
	"mcpedge/router/internal/catalog"
	"mcpedge/router/internal/upstream"
	"mcpedge/router/internal/wire"
)

// Backend says how to reach a node. With neither Program nor Load, that is by its URLs.
type Backend struct {
	Program nodes.Program
	// Settings is what a program's tool list is cached under.
	Settings string
	// Share is the default for a program.
	Share discovery.Share

	Load      func(context.Context) (*nodes.Hosted, error)
	VisibleTo func(caller string) bool

	Tokens upstream.Tokens
	// Close, if set, is called when the node has gone and its calls have finished.
	Close func()
}

// Options configure a Pool.
type Options struct {
	Catalog      *catalog.Catalog
	Cache        catalog.Cache
	Limits       wire.Limits
	MaxProcesses int
	Log          *slog.Logger
	// Open must not wait for anything.
	Open func(discovery.Node) Backend
	// Inspect sees each list that arrives, before it is published. The owner is empty
	// for the shared list, and else tells apart those of callers and of their sessions.
	Inspect func(node discovery.Node, owner string, segment *catalog.Segment)
	// Observe, if set, sees each request that goes to a node for a client.
	Observe call.Observer
}

// Pool is the set of nodes. Readers never wait for a change.
type Pool struct {
	options   Options
	ctx       context.Context
	stop      context.CancelFunc
	processes processTable
	// Background work takes a place, so that a start with thousands of nodes is orderly.
	fetches, launches places

	nodes  sync.Map // ID to *Node
	sorted atomic.Pointer[sortedNodes]
	// generation counts the changes to the set of nodes.
	generation atomic.Int64
	unlisted   atomic.Int64

	changing sync.Mutex
	defaults discovery.Policy

	spawning sync.Mutex
	tasks    sync.WaitGroup
}

type sortedNodes struct {
	generation int64
	nodes      []*Node
}

// New returns an empty pool.
func New(options Options) *Pool {
	p := &Pool{options: options, fetches: newPlaces(16, 250*time.Millisecond), launches: newPlaces(4, 10*time.Second)}
	p.processes.places = make(chan struct{}, options.MaxProcesses)
	p.ctx, p.stop = context.WithCancel(context.Background())
	return p
}

// Close ends every session and process, and waits for them.
func (p *Pool) Close() {
	p.changing.Lock()
	for _, n := range p.Nodes() {
		p.remove(n.ID)
	}
	p.spawning.Lock()
	p.stop()
	p.spawning.Unlock()
	p.changing.Unlock()
	p.tasks.Wait()
}

// spawn runs a task that Close waits for, unless the pool is closed.
func (p *Pool) spawn(task func()) bool {
	p.spawning.Lock()
	defer p.spawning.Unlock()
	if p.ctx.Err() != nil {
		return false
	}
	p.tasks.Go(task)
	return true
}

// Node returns the node with an ID, or nil.
func (p *Pool) Node(id string) *Node {
	found, _ := p.nodes.Load(id)
	n, _ := found.(*Node)
	return n
}

// Nodes returns all nodes by ID. The order is made when it is asked for, so
// that a change costs no work in proportion to the whole set.
func (p *Pool) Nodes() []*Node {
	generation := p.generation.Load()
	if sorted := p.sorted.Load(); sorted != nil && sorted.generation == generation {
		return sorted.nodes
	}
	var all []*Node
	for _, n := range p.nodes.Range {
		all = append(all, n.(*Node))
	}
	slices.SortFunc(all, func(a, b *Node) int { return strings.Compare(a.ID, b.ID) })
	p.sorted.Store(&sortedNodes{generation, all})
	return all
}

// Loading reports whether any node has yet to be asked for its tools.
func (p *Pool) Loading() bool { return p.unlisted.Load() > 0 }

// Apply adds, changes and removes nodes. It waits for none of them.
func (p *Pool) Apply(change discovery.Change) {
	p.changing.Lock()
	defer p.changing.Unlock()
	for _, id := range change.Remove {
		p.remove(id)
	}
	for _, given := range change.Put {
		p.put(given)
	}
}

// SetDefaults changes the policy of every node that has none of its own.
func (p *Pool) SetDefaults(defaults discovery.Policy) {
	p.changing.Lock()
	defer p.changing.Unlock()
	if reflect.DeepEqual(p.defaults, defaults) {
		return
	}
	p.defaults = defaults
	for _, n := range p.Nodes() {
		p.put(*n.given.Load())
	}
}

func (p *Pool) put(given discovery.Node) {
	if p.ctx.Err() != nil {
		return
	}
	// What a node can change in place is left out of the comparison.
	settings := given
	settings.Policy = given.Or(p.defaults)
	settings.URLs, settings.Description, settings.Source = nil, "", ""
	if given.OAuth != nil && len(given.URLs) > 0 {
		settings.URLs = given.URLs[:1] // its tokens are for this URL alone
	}
	old := p.Node(given.ID)
	if old != nil && reflect.DeepEqual(old.settings, settings) {
		old.update(given)
		return
	}
	p.nodes.Store(given.ID, newNode(p, settings, given))
	p.generation.Add(1)
	if old != nil {
		old.retire()
	}
}

func (p *Pool) remove(id string) {
	if old, found := p.nodes.LoadAndDelete(id); found {
		p.generation.Add(1)
		old.(*Node).retire()
	}
}

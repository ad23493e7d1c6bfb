package pin

import (
	"maps"
	"sync"
)

// origin is where a list came from. The owner is empty for the shared one.
type origin struct{ node, owner string }

// arrival is what came from one origin since the store was last written.
type arrival struct {
	first, latest list
	count         int
	recorded      chan struct{}
}

// inbox holds lists until they are recorded, at most two of each origin.
type inbox struct {
	mu       sync.Mutex
	arrivals map[origin]arrival
	wake     chan struct{}
}

func (b *inbox) holds(from origin) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, ok := b.arrivals[from]
	return ok
}

func (b *inbox) put(from origin, offered list) (recorded <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a, ok := b.arrivals[from]
	if !ok {
		a = arrival{first: offered, recorded: make(chan struct{})}
	}
	a.latest = offered
	a.count++
	b.arrivals[from] = a
	select {
	case b.wake <- struct{}{}:
	default:
	}
	return a.recorded
}

func (b *inbox) peek() map[origin]arrival {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.arrivals)
}

// remove drops what was recorded, unless a later list has come since.
func (b *inbox) remove(recorded map[origin]arrival) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for from, a := range recorded {
		if b.arrivals[from].count == a.count {
			close(a.recorded)
			delete(b.arrivals, from)
		}
	}
}

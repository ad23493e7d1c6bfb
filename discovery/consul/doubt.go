package consul

import (
	"slices"
	"time"
)

// settleTime is how long replicas that Consul has lost in an outage are kept.
const settleTime = 10 * time.Second

// A doubt is the time after an outage in which Consul may be wrong about a
// service. A server may come back with no services until the agents have told
// it, and a restarted agent makes its checks critical, which the catalog may
// show only after it has shown them passing.
type doubt struct {
	until time.Time
	// seen says that the service has had a healthy instance since the outage.
	seen bool
}

func newDoubt() *doubt { return &doubt{until: time.Now().Add(settleTime)} }

// settle returns what was read, without the losses that the outage may have
// caused, and whether there were any.
func (d *doubt) settle(before, read service) (service, bool) {
	healthy := len(read.urls)
	if d.seen = d.seen || healthy > 0; !d.seen && len(before.urls) > 0 {
		return before, true
	}
	for _, address := range read.ailing {
		if _, served := slices.BinarySearch(before.urls, address); served {
			read.urls = append(read.urls, address)
		}
	}
	slices.Sort(read.urls)
	read.urls = slices.Compact(read.urls)
	return read, len(read.urls) > healthy
}

package pool

import (
	"slices"
	"time"

	"github.com/sony/gobreaker/v2"

	"mcpedge/router/internal/call"
	"mcpedge/router/internal/catalog"
)

// Status is how a node is doing.
type Status string

// The statuses are part of the public contract.
const (
	Up       Status = "up"
	Degraded Status = "degraded"
	Down     Status = "down"
	Idle     Status = "idle"
	Starting Status = "starting"
)

// Status returns how the node is doing for a client.
func (n *Node) Status(origin *call.Origin) Status { return n.status(n.listFor(origin)) }

// SharedStatus returns how the node is doing for callers without credentials of their own.
func (n *Node) SharedStatus() Status { return n.status(n.lists[catalog.Shared]) }

func (n *Node) status(l *list) Status {
	counts := map[Status]int{}
	replicas := *n.replicas.Load()
	for _, r := range replicas {
		counts[r.status()]++
	}
	failed := l.failure.Load() != nil
	switch {
	case counts[Down] == len(replicas):
		return Down
	case failed && counts[Starting] == 0:
		return Degraded
	case n.shelf.Get(l.owner) == nil:
		return Starting
	case n.isProgram():
		return n.processStatus()
	case counts[Down] > 0:
		return Degraded
	}
	return Up
}

func (n *Node) processStatus() Status {
	status := Idle
	for _, s := range n.allSessions() {
		switch {
		case s.key.owner == catalog.Shared: // it runs only to be listed
		case s.isReady():
			return Up
		default:
			status = Starting
		}
	}
	return status
}

func (r *replica) status() Status {
	switch health := r.health.Load(); {
	case health == healthDown || r.breaker.state() == gobreaker.StateOpen:
		return Down
	case health == healthUnknown && !r.node.isProgram():
		return Starting
	}
	return Up
}

// Report is what an operator sees of a node.
type Report struct {
	ID          string          `json:"node_id"`
	Description string          `json:"description"`
	Status      Status          `json:"status"`
	Source      string          `json:"source"`
	ToolCount   int             `json:"tool_count"`
	ToolBytes   int             `json:"tool_bytes"`
	InFlight    int             `json:"in_flight"`
	Queued      int             `json:"queued"`
	Sessions    int             `json:"sessions"`
	LastError   string          `json:"last_error,omitempty"`
	Replicas    []ReplicaReport `json:"replicas"`
}

// ReplicaReport is what an operator sees of a replica.
type ReplicaReport struct {
	// Address is a host and port, or empty for a process or a hosted node.
	Address     string    `json:"address,omitempty"`
	Status      Status    `json:"status"`
	Breaker     string    `json:"breaker"`
	Revision    string    `json:"revision,omitempty"`
	InFlight    int       `json:"in_flight"`
	LastError   string    `json:"last_error,omitempty"`
	LastErrorAt time.Time `json:"last_error_at,omitzero"`
}

// Report describes the node. Its errors are not yet redacted.
func (n *Node) Report() Report {
	shared, given := n.lists[catalog.Shared], n.given.Load()
	segment := n.shelf.Get(catalog.Shared)
	report := Report{
		ID: n.ID, Description: catalog.Describe(given.Description, segment), Status: n.status(shared), Source: given.Source,
	}
	report.InFlight, report.Queued = n.gate.Load()
	if segment != nil {
		report.ToolCount, report.ToolBytes = segment.Own, segment.Bytes
	}
	if failure := shared.failure.Load(); failure != nil {
		report.LastError = failure.Error()
	}
	n.mu.Lock()
	report.Sessions = n.ownedSessions()
	n.mu.Unlock()
	for _, r := range *n.replicas.Load() {
		replica := r.report()
		if report.Replicas = append(report.Replicas, replica); replica.Status == Down {
			report.LastError = replica.LastError
		}
	}
	return report
}

func (r *replica) report() ReplicaReport {
	report := ReplicaReport{Address: r.address, Status: r.status(), Breaker: r.breaker.state().String(), InFlight: int(r.inFlight.Load())}
	if revision := r.revision.Load(); revision != nil {
		report.Revision = string(*revision)
	}
	if last := r.lastFailure.Load(); last != nil {
		report.LastError, report.LastErrorAt = last.Error.Error(), last.at
	}
	return report
}

// IsDown reports whether no replica answers. It is cheap enough to ask of every node in a search.
func (n *Node) IsDown() bool {
	return !slices.ContainsFunc(*n.replicas.Load(), func(r *replica) bool { return r.health.Load() != healthDown })
}

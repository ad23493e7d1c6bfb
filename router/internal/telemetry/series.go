package telemetry

import (
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

const (
	// maxSeries bounds an instrument's label sets. Beyond it, a new one counts as overflow.
	maxSeries = 5000
	nodeKey   = "mcpedge.node"
)

// labels are those of one series. An empty one is left out.
type labels struct{ method, tool, node, errorType, outcome string }

func (l labels) attributes() []attribute.KeyValue {
	var attributes []attribute.KeyValue
	for _, label := range [...][2]string{
		{"mcp.method.name", l.method}, {"gen_ai.tool.name", l.tool}, {nodeKey, l.node},
		{"error.type", l.errorType}, {"mcpedge.outcome", l.outcome},
	} {
		if label[1] != "" {
			attributes = append(attributes, attribute.String(label[0], label[1]))
		}
	}
	return attributes
}

// series holds a label set in the forms that instruments take, so that recording allocates nothing.
type series struct {
	record []metric.RecordOption
	add    []metric.AddOption
}

func newSeries(attributes ...attribute.KeyValue) *series {
	set := metric.WithAttributeSet(attribute.NewSet(attributes...))
	return &series{[]metric.RecordOption{set}, []metric.AddOption{set}}
}

var overflow = newSeries(attribute.Bool("otel.metric.overflow", true))

type seriesTable struct {
	mu    sync.RWMutex
	known map[labels]*series
}

func (t *seriesTable) get(l labels) *series {
	t.mu.RLock()
	found, full := t.known[l], len(t.known) >= maxSeries
	t.mu.RUnlock()
	if found != nil {
		return found
	}
	if full {
		return overflow
	}
	found = newSeries(l.attributes()...)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.known == nil {
		t.known = map[labels]*series{}
	}
	t.known[l] = found
	return found
}

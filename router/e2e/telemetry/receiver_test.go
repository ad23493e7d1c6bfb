// Package telemetry_test checks spans and metrics where operators get them.
package telemetry_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"

	. "mcpedge/router/internal/gatewaytest"
)

func TestMain(m *testing.M) { Main(m) }

// received is what the OpenTelemetry Collector's own OTLP receiver has taken.
type received struct {
	t       *testing.T
	traces  consumertest.TracesSink
	metrics consumertest.MetricsSink
}

// receive points the gateways that the test starts at a new receiver.
func receive(t *testing.T, protocol string) *received {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	address := free.Addr().String()
	free.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+address)

	r, factory := &received{t: t}, otlpreceiver.NewFactory()
	config, settings := factory.CreateDefaultConfig(), receivertest.NewNopSettings(factory.Type())
	transport, _, _ := strings.Cut(protocol, "/")
	Must(t, confmap.NewFromStringMap(map[string]any{"protocols": map[string]any{transport: map[string]any{"endpoint": address}}}).Unmarshal(config))
	traces, tracesErr := factory.CreateTraces(t.Context(), settings, config, &r.traces)
	metrics, metricsErr := factory.CreateMetrics(t.Context(), settings, config, &r.metrics)
	Must(t, errors.Join(tracesErr, metricsErr))
	for _, receiver := range []component.Component{traces, metrics} {
		Must(t, receiver.Start(t.Context(), componenttest.NewNopHost()))
		t.Cleanup(func() { Must(t, receiver.Shutdown(context.Background())) })
	}
	return r
}

// span returns the first of a name, once the gateway has stopped.
func (r *received) span(name string) ptrace.Span {
	r.t.Helper()
	for _, batch := range r.traces.AllTraces() {
		for _, span := range batch.ResourceSpans().At(0).ScopeSpans().At(0).Spans().All() {
			if span.Name() == name {
				return span
			}
		}
	}
	r.t.Fatalf("no span %q in %s", name, r.text())
	return ptrace.Span{}
}

// text returns everything as JSON.
func (r *received) text() string {
	var all []byte
	for _, batch := range r.traces.AllTraces() {
		text, err := (&ptrace.JSONMarshaler{}).MarshalTraces(batch)
		Must(r.t, err)
		all = append(all, text...)
	}
	for _, batch := range r.metrics.AllMetrics() {
		text, err := (&pmetric.JSONMarshaler{}).MarshalMetrics(batch)
		Must(r.t, err)
		all = append(all, text...)
	}
	return string(all)
}

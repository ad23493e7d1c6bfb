package telemetry

import (
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
)

// maxScrapes bounds the scrapes that run at once.
const maxScrapes = 4

// Handler serves the metrics to Prometheus, with or without those that name nodes.
func (t *Telemetry) Handler(withNodes bool) http.Handler {
	gather := func() ([]*dto.MetricFamily, error) {
		families, err := t.registry.Gather()
		if withNodes {
			return families, err
		}
		return slices.DeleteFunc(families, namesNodes), err
	}
	return promhttp.HandlerFor(prometheus.GathererFunc(gather), promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}

func namesNodes(family *dto.MetricFamily) bool {
	name := strings.ReplaceAll(nodeKey, ".", "_")
	return slices.ContainsFunc(family.GetMetric(), func(m *dto.Metric) bool {
		return slices.ContainsFunc(m.GetLabel(), func(label *dto.LabelPair) bool { return label.GetName() == name })
	})
}

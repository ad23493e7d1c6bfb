package router

import (
	"context"

	"mcpedge/router/internal/audit"
	"mcpedge/router/internal/call"
	"mcpedge/router/internal/config"
)

type telemetryPart struct{ fromClient, toNode call.Observer }

func (g *Gateway) startTelemetry(*config.Config) error { return nil }

func (g *Gateway) record(_ context.Context, record audit.Record) { g.audit.Add(record) }

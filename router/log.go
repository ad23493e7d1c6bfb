package router

import (
	"errors"
	"io"
	"log/slog"
)

func (g *Gateway) newLogger(format string, output io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: &g.logLevel}
	var handler slog.Handler = slog.NewTextHandler(output, options)
	if format == "json" {
		handler = slog.NewJSONHandler(output, options)
	}
	return slog.New(g.redactor.Handler(handler))
}

// redacted returns an error that is fit to be printed.
func (g *Gateway) redacted(err error) error { return errors.New(g.redactor.String(err.Error())) }

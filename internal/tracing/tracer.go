// Package tracing follows requests, messages and jobs with OpenTelemetry.
//
// A request's Span is nil while tracing is off, which is all that the path of a request then looks at. The fields of
// W3C Trace Context travel as any others do, so that a route's headers can remove them.
package tracing

import (
	"context"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/weirproxy/weir/internal/config"
)

const (
	scope = "github.com/weirproxy/weir"
	// Spans beyond maxQueued are dropped, so that a slow collector holds up nothing.
	maxQueued   = 8192
	exportEvery = time.Second
	flushWithin = 2 * time.Second
)

// A Tracer begins a node's spans. It outlives reloads, and is off until it is given keys.
type Tracer struct {
	current  atomic.Pointer[provider]
	file     atomic.Pointer[config.Config]
	retiring sync.WaitGroup
}

type provider struct {
	*sdk.TracerProvider
	tracer trace.Tracer
	config *config.Tracing
}

// Apply makes this the configuration for new spans.
func (t *Tracer) Apply(cfg *config.Config, version string) {
	t.file.Store(cfg)
	t.use(cfg.Tracing, version)
}

// use turns tracing off for nil.
func (t *Tracer) use(cfg *config.Tracing, version string) {
	old := t.current.Load()
	if old != nil && reflect.DeepEqual(old.config, cfg) {
		return
	}
	t.current.Store(t.newProvider(cfg, version))
	if old != nil {
		t.retiring.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), flushWithin)
			defer cancel()
			_ = old.Shutdown(ctx) // the exporter logs its own failures
		})
	}
}

// Close sends the spans that have ended, unless the collector keeps it waiting.
func (t *Tracer) Close() {
	t.use(nil, "")
	t.retiring.Wait()
}

func (t *Tracer) newProvider(cfg *config.Tracing, version string) *provider {
	if cfg == nil {
		return nil
	}
	options := []otlptracehttp.Option{otlptracehttp.WithEndpointURL(cfg.OTLP)}
	if len(cfg.Headers) > 0 {
		headers := map[string]string{}
		for name, value := range cfg.Headers {
			headers[string(name)] = string(value)
		}
		options = append(options, otlptracehttp.WithHeaders(headers))
	}
	host, _ := os.Hostname() // the spans do without
	p := sdk.NewTracerProvider(
		sdk.WithSampler(sdk.ParentBased(sdk.TraceIDRatioBased(cfg.Sample))),
		sdk.WithResource(resource.NewSchemaless(
			attribute.String("service.name", cfg.Service), attribute.String("service.version", version), attribute.String("host.name", host))),
		sdk.WithBatcher(&exporter{SpanExporter: otlptracehttp.NewUnstarted(options...), file: &t.file},
			sdk.WithMaxQueueSize(maxQueued), sdk.WithBatchTimeout(exportEvery)),
	)
	return &provider{p, p.Tracer(scope), cfg}
}

// An exporter logs when a collector stops taking spans, and when it takes them again.
type exporter struct {
	sdk.SpanExporter
	file    *atomic.Pointer[config.Config]
	failing bool
}

func (e *exporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	spans = slices.Clone(spans)
	for i, span := range spans {
		if span.SpanKind() == trace.SpanKindClient {
			spans[i] = concealed{span, e.file.Load()}
		}
	}
	err := e.SpanExporter.ExportSpans(ctx, spans)
	if err != nil && !e.failing {
		slog.Warn("cannot send spans to the collector; they are dropped", "error", err)
	} else if err == nil && e.failing {
		slog.Info("the collector takes spans again")
	}
	e.failing = err != nil
	return nil
}

// A concealed span has none of the file's variables in its path, which is where a webhook has its secret.
type concealed struct {
	sdk.ReadOnlySpan
	file *config.Config
}

func (c concealed) Attributes() []attribute.KeyValue {
	all := slices.Clone(c.ReadOnlySpan.Attributes())
	for i, a := range all {
		if a.Key == "url.path" {
			all[i] = a.Key.String(own(c.file.Conceal(a.Value.AsString())))
		}
	}
	return all
}

package tracing

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/exchange"
)

// Receive begins the span of a client's request, if tracing is on. [Answer] ends it.
func (t *Tracer) Receive(req *exchange.Request) {
	if p := t.current.Load(); p != nil {
		p.continueFrom(req, "", trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(req.Start))
	}
}

// Answer ends the span of a client's request, on a route with this name and this path in its pattern.
func Answer(req *exchange.Request, resp *exchange.Response, route, pattern string) {
	span := req.Span
	if span.IsRecording() {
		span.SetName(strings.TrimSpace(methodOf(req) + " " + pattern))
		set(span, "url.scheme", req.Scheme, "server.address", req.Host, "client.address", req.IP, "http.route", pattern,
			"user_agent.original", req.Header.Get("User-Agent"), "weir.route", route, "weir.request_id", req.ID)
		describe(span, req, resp, resp.Err)
	}
	span.End()
}

// Part runs serve in a span of its own, for a part of a page. An ask that would have to wait leaves none.
func Part(route string, req *exchange.Request, resp *exchange.Response, serve exchange.Handler) error {
	page := req.Span
	req.Span = childOf(page, "part "+route, trace.SpanKindInternal)
	defer func() { req.Span = page }()
	err := serve.Serve(req, resp)
	if !errors.Is(err, exchange.ErrWouldWait) {
		set(req.Span, "weir.route", route)
		end(req.Span, req, resp, err)
	}
	return err
}

// Call sends a request to an upstream in a span of its own, which lasts until the reply's header.
func Call(upstream string, req *exchange.Request, resp *exchange.Response, send exchange.Handler) error {
	out := req.Onward()
	out.Header, out.Span = append(out.Header, req.Header...), childOf(req.Span, methodOf(req)+" "+upstream, trace.SpanKindClient)
	if out.Header.Has(exchange.TraceParent) {
		out.Header.Set(exchange.TraceParent, parentField(out.Span))
	}
	err := send.Serve(out, resp)
	set(out.Span, "weir.upstream", upstream, "weir.server", resp.Upstream)
	end(out.Span, out, &exchange.Response{Status: resp.Status}, err)
	return err
}

// Deliver begins the span of an attempt at a group's message or a queue's job, if tracing is on. Its result ends that,
// with the failure if there is one.
func (t *Tracer) Deliver(source, id string, attempt int, req *exchange.Request) (end func(failure string)) {
	p := t.current.Load()
	if p == nil {
		return func(string) {}
	}
	p.continueFrom(req, "process "+source, trace.WithSpanKind(trace.SpanKindConsumer))
	span := req.Span
	set(span, "messaging.system", "weir", "messaging.operation.name", "process", "messaging.destination.name", source, "messaging.message.id", id)
	span.SetAttributes(attribute.Int("weir.attempt", attempt))
	return func(failure string) {
		if failure != "" {
			span.SetStatus(codes.Error, own(failure))
		}
		span.End()
	}
}

// continueFrom gives a request a span in the trace that its header names, or else in a new one.
func (p *provider) continueFrom(req *exchange.Request, name string, options ...trace.SpanStartOption) {
	ctx := contextOf(req.Header.Trace())
	if !trace.SpanContextFromContext(ctx).IsValid() {
		req.Header.Del(exchange.TraceState)
	}
	_, req.Span = p.tracer.Start(ctx, name, options...)
	req.Header.Set(exchange.TraceParent, parentField(req.Span))
}

func contextOf(t client.Trace) context.Context {
	return propagation.TraceContext{}.Extract(context.Background(), &t)
}

// Checked returns as much of a caller's context as is valid.
func Checked(given client.Trace) (valid client.Trace) {
	if given.Parent != "" {
		propagation.TraceContext{}.Inject(contextOf(given), &valid)
	}
	return valid
}

func parentField(span trace.Span) string {
	c := span.SpanContext()
	return "00-" + c.TraceID().String() + "-" + c.SpanID().String() + "-" + (c.TraceFlags() & (trace.FlagsSampled | trace.FlagsRandom)).String()
}

// childOf returns the parent itself in a trace that is not recorded.
func childOf(parent trace.Span, name string, kind trace.SpanKind) trace.Span {
	if !parent.SpanContext().IsSampled() {
		return parent
	}
	_, span := parent.TracerProvider().Tracer(scope).Start(trace.ContextWithSpan(context.Background(), parent), name, trace.WithSpanKind(kind))
	return span
}

func end(span trace.Span, req *exchange.Request, resp *exchange.Response, err error) {
	if !span.IsRecording() {
		return
	}
	var failure *exchange.Error
	if err != nil {
		failure = exchange.AsError(err)
	}
	describe(span, req, resp, failure)
	span.End()
}

// describe leaves out the query, which may hold secrets.
func describe(span trace.Span, req *exchange.Request, resp *exchange.Response, failure *exchange.Error) {
	set(span, "http.request.method", methodOf(req), "url.path", req.Path(),
		"weir.cache", resp.Cache.Outcome.String(), "weir.cache.reason", resp.Cache.Reason, "weir.degraded", resp.Degraded)
	if resp.Status != 0 {
		span.SetAttributes(attribute.Int("http.response.status_code", resp.Status))
	}
	switch {
	case failure != nil && failure.Status >= http.StatusInternalServerError:
		set(span, "error.type", failure.Code)
		span.SetStatus(codes.Error, own(failure.Error()))
	case resp.Status >= http.StatusInternalServerError:
		set(span, "error.type", strconv.Itoa(resp.Status))
		span.SetStatus(codes.Error, "")
	}
}

var knownMethods = []string{"GET", "HEAD", "POST", "PUT", "DELETE", "PATCH", "OPTIONS", "TRACE", "QUERY"}

// methodOf lets no client make up the names of spans.
func methodOf(req *exchange.Request) string {
	if i := slices.Index(knownMethods, req.Method); i >= 0 {
		return knownMethods[i]
	}
	return "HTTP"
}

// set takes names and values in turn, and leaves out the empty ones.
func set(span trace.Span, pairs ...string) {
	if !span.IsRecording() {
		return
	}
	attributes := make([]attribute.KeyValue, 0, len(pairs)/2)
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			attributes = append(attributes, attribute.String(pair[0], own(pair[1])))
		}
	}
	span.SetAttributes(attributes...)
}

const maxText = 512

// own returns text that a span may keep. One that is not UTF-8 would fail the export of all others.
func own(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxText)], "\uFFFD"))
}

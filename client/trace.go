package client

import "strings"

const parentField, stateField = "traceparent", "tracestate"

// A Trace is a place in a distributed trace, as W3C Trace Context writes it. A pointer to one is a TextMapCarrier of
// OpenTelemetry, which a propagator can inject into and extract from.
type Trace struct {
	Parent string `json:"traceparent,omitempty"`
	State  string `json:"tracestate,omitempty"`
}

// Keys returns the names of the fields.
func (*Trace) Keys() []string { return []string{parentField, stateField} }

// Get returns a field, whose name is in lower case.
func (t *Trace) Get(name string) string {
	switch name {
	case parentField:
		return t.Parent
	case stateField:
		return t.State
	}
	return ""
}

// Set sets a field, and ignores all other names.
func (t *Trace) Set(name, value string) {
	if strings.EqualFold(name, parentField) {
		t.Parent = value
	} else if strings.EqualFold(name, stateField) {
		t.State = value
	}
}

// WithTrace makes a message or a job part of a trace.
func WithTrace(t Trace) Option {
	return option{func(p *Publication) {
		for _, name := range t.Keys() {
			if value := t.Get(name); value != "" {
				WithHeader(name, value).onMessage(p)
			}
		}
	}, func(j *NewJob) { j.Trace = t }}
}

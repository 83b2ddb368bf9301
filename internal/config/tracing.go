package config

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Tracing sends spans to an OpenTelemetry collector.
type Tracing struct {
	// OTLP is the collector's URL, for OTLP over HTTP.
	OTLP string `yaml:"otlp"`
	// Sample is the share of new traces that are recorded. One that a caller has begun is recorded if the caller's is.
	Sample float64 `yaml:"sample"`
	// Service is the name under which the spans appear.
	Service string `yaml:"service"`
	// Headers go with each export, as a collector's credentials do.
	Headers map[Token]Secret `yaml:"headers"`
}

func (t *Tracing) setDefaults() { t.Sample, t.Service = 1, "weir" }

func (t *Tracing) check(r *report) {
	if t == nil {
		return
	}
	u, err := url.Parse(t.OTLP)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		r.fault("tracing.otlp", "write the URL of a collector's OTLP/HTTP receiver, such as http://127.0.0.1:4318")
	} else {
		r.require(u.User == nil && u.RawQuery == "", "tracing.otlp", "takes no user or query; put credentials in tracing.headers")
		if strings.Trim(u.Path, "/") == "" {
			t.OTLP = u.JoinPath("v1/traces").String()
		}
	}
	r.require(t.Sample >= 0 && t.Sample <= 1, "tracing.sample", "must be a share from 0 to 1; 0.01 is 1%%")
	r.require(t.Service != "", "tracing.service", "give a name")
	for _, name := range slices.Sorted(maps.Keys(t.Headers)) {
		r.require(httpguts.ValidHeaderFieldValue(string(t.Headers[name])), "tracing.headers."+string(name), "must be one line")
	}
}

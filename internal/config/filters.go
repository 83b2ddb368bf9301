package config

import (
	"net/url"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/template"
)

// A Filter is a compact copy of a list of the ids that exist.
type Filter struct {
	// Source is the list's URL or file.
	Source  Secret        `yaml:"source" schema:"required"`
	Refresh time.Duration `yaml:"refresh"` // the time between loads
	// FalsePositive is the share of absent ids that pass.
	FalsePositive float64 `yaml:"false_positive"`
	// MaxAge is how long after its last good load the filter goes on refusing.
	MaxAge time.Duration `yaml:"max_age"`
	// Timeout is for a pause in a download.
	Timeout time.Duration `yaml:"timeout"`
}

func (f *Filter) setDefaults() {
	f.Refresh, f.FalsePositive, f.Timeout = 10*time.Minute, 0.01, 30*time.Second
}

// IsURL reports whether the source is a URL and not a file.
func (f *Filter) IsURL() bool { return strings.Contains(string(f.Source), "://") }

func (f *Filter) check(r *report, path string) {
	r.require(f.Source != "", path+".source", "name the URL or the file that lists the ids")
	if f.IsURL() {
		u, err := url.Parse(string(f.Source))
		r.require(err == nil && u.Host != "" && (u.Scheme == "https" || u.Scheme == "http"), path+".source",
			"write a URL that starts with http:// or https://, or a file's name")
	} else {
		r.require(!r.has(path+".timeout"), path+".timeout", "needs a source that is a URL")
	}
	r.require(f.Refresh >= 100*time.Millisecond, path+".refresh", "must be at least 100ms")
	r.require(f.Timeout > 0, path+".timeout", "must be more than zero")
	r.require(f.FalsePositive >= 1e-9 && f.FalsePositive <= 0.5, path+".false_positive", "must be from 0.000000001 to 0.5; 0.01 is 1%%")
	if r.has(path + ".max_age") {
		r.require(f.MaxAge > f.Refresh, path+".max_age", "must be more than refresh")
	} else {
		f.MaxAge = max(4*f.Refresh, time.Minute) // which outlasts the doubt over a list that has shrunk
	}
}

// Exists makes a route answer 404 for an id that a filter does not have.
type Exists struct {
	Filter string            `yaml:"filter" schema:"required"` // the filter's name
	Key    template.Template `yaml:"key" schema:"required"`    // a template for the id, such as "{sku}"
}

func (e *Exists) check(r *report, path string, filters map[string]*Filter) {
	if e == nil {
		return
	}
	requireNamed(r, path+".filter", "filter", e.Filter, filters)
	r.require(len(e.Key.Refs()) > 0, path+".key", `%q refers to nothing in the request; write one such as "{sku}"`, e.Key)
}

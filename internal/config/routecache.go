package config

import (
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/template"
)

// RouteCache adds to what the origin's headers say about caching. In the file it may be false.
type RouteCache struct {
	Off bool
	// TTL is the lifetime of a reply that states none. With it, the origin is sent only the key.
	TTL Lifetime `yaml:"ttl"`
	// Negative is the lifetime of a 404 or 410 that states none.
	Negative time.Duration `yaml:"negative"`
	// Jitter shortens each lifetime by a random share, up to this one.
	Jitter               float64       `yaml:"jitter"`
	StaleWhileRevalidate time.Duration `yaml:"stale_while_revalidate"` // how long a stale copy answers while it is refreshed
	StaleIfError         time.Duration `yaml:"stale_if_error"`         // how long a stale copy answers while the origin fails
	// Bypass sends a request through whole if it has a value for any of these.
	Bypass []template.Template `yaml:"bypass"`
	// Vary adds to the key.
	Vary   []template.Template `yaml:"vary"`
	Ignore Ignore              `yaml:"ignore"`
	Tags   []template.Template `yaml:"tags"` // templates, for purging
	// Valid must hold of a 2xx reply, or the fetch has failed.
	Valid template.Condition `yaml:"valid"`
	// Store is the tier that is shared with other nodes. Entries with one value of Shard are on one shard of it.
	Store string            `yaml:"store"`
	Shard template.Template `yaml:"shard"`
	// Warm are fetched at start and kept fresh.
	Warm []Location `yaml:"warm"`
}

// UnmarshalText reads the short form, true or false.
func (c *RouteCache) UnmarshalText(text []byte) error { return parseOff(string(text), &c.Off) }

// Ignore names what is left out of both the key and the fetch.
type Ignore struct {
	Query   Globs `yaml:"query"`   // names of parameters, each with at most one *
	Cookies Globs `yaml:"cookies"` // names of cookies, each with at most one *
	Host    bool  `yaml:"host"`    // all hosts share entries
}

func (c *RouteCache) check(r *report, path string, batch bool) {
	r.require(c.Jitter >= 0 && c.Jitter < 1, path+".jitter", "must be a share from 0 to less than 1, such as 0.1")
	r.require(c.Negative == 0 || c.TTL != 0 || batch, path+".negative", "needs ttl, without which the origin's headers alone decide")
	for key, templates := range map[string][]template.Template{"bypass": c.Bypass, "vary": c.Vary, "tags": c.Tags} {
		for i, t := range templates {
			at := index(path+"."+key, i)
			r.require(t.String() != "" && (key == "tags" || len(t.Refs()) > 0), at,
				"%q refers to nothing in the request; write one such as \"{header.Accept-Language}\" or \"{cookie.session}\"", t)
			r.require(!t.Uses(template.Body), at, "a read that is cached has no body")
		}
	}
}

func (i Ignore) covers(ref template.Ref) bool {
	return ref.Source == template.Query && i.Query.Match(ref.Name) ||
		ref.Source == template.Cookie && i.Cookies.Match(ref.Name) ||
		ref.Source == template.Header && i.Host && strings.EqualFold(ref.Name, "Host")
}

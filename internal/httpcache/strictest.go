package httpcache

import (
	"net/http"
	"strconv"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/compress"
	"github.com/weirproxy/weir/internal/exchange"
)

// Strictest gathers what several responses say about caching, for one that is made of them all.
type Strictest struct {
	NoStore, Private bool

	mustRevalidate, noTransform bool
	any                         bool
	left                        time.Duration // of the least fresh
}

// Add takes in a response whose age is this much more than its Age says. One that states no lifetime has
// none, whatever its route gives it.
func (s *Strictest) Add(header exchange.Header, age time.Duration) {
	d := parseDirectives(header, "Cache-Control")
	left := d.maxAge
	if left == unset && header.Has("Expires") {
		left = expiresAfter(header, clock.Now())
	}
	s.restrict(d, &left)
	if header.Has("CDN-Cache-Control") {
		targeted := parseDirectives(header, "CDN-Cache-Control")
		s.restrict(targeted, &left)
		if targeted.maxAge != unset {
			left = min(left, targeted.maxAge)
		}
	}
	stated, _ := cutSeconds(header.Get("Age"))
	left = max(left-stated-age, 0)
	if !s.any || left < s.left {
		s.any, s.left = true, left
	}
	s.Private = s.Private || header.Has("Set-Cookie")
	s.NoStore = s.NoStore || header.Lists("Surrogate-Control", "no-store")
	s.noTransform = s.noTransform || !compress.MayTransform(header)
}

func (s *Strictest) restrict(d directives, left *time.Duration) {
	s.NoStore, s.Private = s.NoStore || d.noStore, s.Private || d.private
	s.mustRevalidate = s.mustRevalidate || d.mustRevalidate || d.proxyRevalidate || d.sharedMaxAge != unset
	if d.noCache {
		*left = 0
	} else if d.sharedMaxAge != unset {
		*left = min(*left, d.sharedMaxAge)
	}
}

// Describe adds the Cache-Control field.
func (s *Strictest) Describe(req *exchange.Request, resp *exchange.Response) {
	b := resp.Scratch.Tail()
	switch {
	case s.NoStore:
		b = append(b, "no-store"...)
	case s.left < time.Second:
		b = append(b, "no-cache"...)
	default:
		b = strconv.AppendInt(append(b, "max-age="...), int64(s.left/time.Second), 10)
		if s.mustRevalidate {
			b = append(b, ", must-revalidate"...)
		}
	}
	// must-revalidate also lets a shared cache keep the answer to a request with Authorization (RFC 9111, 3.5).
	if s.Private || s.mustRevalidate && req.Header.Has("Authorization") {
		b = append(b, ", private"...)
	}
	if s.noTransform {
		b = append(b, ", no-transform"...)
	}
	resp.Header.Add("Cache-Control", resp.Scratch.Keep(b))
}

// IsPersonal reports whether a response says that it is for one client.
func IsPersonal(header exchange.Header) bool {
	_, why := judge(http.StatusOK, header, asking{})
	return why.personal()
}

package explain

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/rewrite"
)

// cacheFields are those of a reply that decide whether and how it is stored.
var cacheFields = []string{
	"Cache-Control", "CDN-Cache-Control", "Surrogate-Control", "X-Accel-Expires", "Expires", "Pragma", "Age", "Vary", "Set-Cookie",
	"ETag", "Last-Modified", "Surrogate-Key", "Cache-Tag", "Content-Type", "Content-Encoding", "Trailer", "Location",
}

// Tap returns what notes the requests to an upstream, and lets only reads through. They have had these edits, which may be nil.
func (r *Record) Tap(upstream string, edits *rewrite.Fields, next exchange.Handler) exchange.Handler {
	cfg := r.config.Upstreams[upstream]
	return exchange.HandlerFunc(func(req *exchange.Request, resp *exchange.Response) error {
		header := append(exchange.Header{{Name: "Host", Value: cmp.Or(cfg.Host, req.Host, cfg.Servers[0].URL.Host)}}, req.Header...)
		i := r.note("upstream "+upstream, edits, req.Method, req.Target, header)
		if !req.IsRead() {
			return ErrNotSent
		}
		began := time.Now()
		err := next.Serve(req, resp)

		r.mu.Lock()
		defer r.mu.Unlock()
		call := &r.text.Calls[i]
		call.Sent, call.Server, call.Seconds = true, resp.Upstream, time.Since(began).Seconds()
		if err != nil {
			call.Error = err.Error()
			return err
		}
		call.Status = resp.Status
		call.Reply = r.showHeader(slices.DeleteFunc(slices.Clone(resp.Header), func(f exchange.Field) bool { return !f.IsAny(cacheFields...) }))
		return nil
	})
}

// WouldStore notes the job or the message that a request would become, and returns the error that ends it.
func (r *Record) WouldStore(to string, edits *rewrite.Fields, method, target string, header exchange.Header) error {
	r.note(to, edits, method, target, header)
	return ErrNotSent
}

func (r *Record) note(to string, edits *rewrite.Fields, method, target string, header exchange.Header) (index int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	call := client.UpstreamCall{To: to, Method: method, Target: showTarget(target), Header: r.showHeader(header), Withheld: []client.Note{}}
	withhold := func(name, why string) {
		if note := (client.Note{Name: name, Value: why}); !slices.Contains(call.Withheld, note) {
			call.Withheld = append(call.Withheld, note)
		}
	}
	_, query, _ := strings.Cut(target, "?")
	for pair := range exchange.QueryPairs(r.asked.Query()) {
		if name := exchange.UnescapeQuery(pair.Name()); target != "" && !hasParam(query, name) {
			withhold("parameter "+name, r.whyNoParam(name))
		}
	}
	for cookie := range r.asked.Header.Cookies() {
		if !slices.Contains(slices.Collect(header.Cookies()), cookie) {
			withhold("cookie "+cookie.Name(), r.whyNoField(exchange.Field{Name: "Cookie", Value: cookie.Name()}, edits))
		}
	}
	for _, f := range slices.Concat(r.asked.Header, r.admitted.Header) {
		forged := f.IsForwarding() && !r.admitted.Trusted && !slices.Contains(r.admitted.Header, f)
		if forged {
			withhold(f.Name, "the client's own is not believed, since it is not one of trusted_proxies")
		} else if !f.Is("Cookie") && !header.Has(f.Name) {
			withhold(f.Name, r.whyNoField(f, edits))
		}
	}
	r.text.Calls = append(r.text.Calls, call)
	return len(r.text.Calls) - 1
}

func hasParam(query, name string) bool {
	return slices.ContainsFunc(slices.Collect(exchange.QueryPairs(query)), func(p exchange.Pair) bool { return exchange.UnescapeQuery(p.Name()) == name })
}

func (r *Record) whyNoParam(name string) string {
	switch {
	case name == r.route.JSONP:
		return "it names the JSONP callback"
	case !hasParam(r.admitted.Query(), name):
		return "params does not declare it"
	case r.route.Cache.Ignore.Query.Match(name):
		return "cache.ignore.query names it"
	}
	return "the route's path has a query of its own"
}

// whyNoField takes a cookie as a field with its name for a value.
func (r *Record) whyNoField(f exchange.Field, edits *rewrite.Fields) string {
	switch cache := r.route.Cache; {
	case edits != nil && edits.Drops(f, r.admitted):
		return "the route's headers.request or the upstream's forward removes it"
	case r.route.Stores():
		return "it is not stored"
	case f.Is("Cookie") && cache.Ignore.Cookies.Match(f.Value):
		return "cache.ignore.cookies names it"
	case f.AsksForPart():
		return "the whole response is fetched, and weir answers that from it"
	case f.Is(r.admitted.Credential):
		return "auth has checked it, and it is not in the key"
	}
	return "it is not in the key"
}

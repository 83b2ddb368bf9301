package httpcache

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

var sentences = map[reason]string{
	cacheOff:       "the route has cache: false",
	bypassed:       "the request has a value that the route's cache.bypass names",
	oddRequest:     "the request has a body, Upgrade, If-Match, If-Unmodified-Since, no-store or only-if-cached, or asks for events",
	hasCredentials: "the request has Authorization; to cache by it, name it in cache.vary, or have the route's auth check it",
	setsCookie:     "the reply sets a cookie, so it is for one client",
	isPrivate:      "the reply says private",
	noStore:        "the reply says no-store",
	variesOnAll:    "the reply says Vary: *",
	variesOnHidden: "the reply depends on something that this request has outside the key; name that in cache.vary",
	noFreshness:    "nothing gives the reply a lifetime; have the backend send max-age, or give the route cache.ttl (cache.negative for a 404)",
	expired:        "the reply's lifetime is zero, and it has no ETag or Last-Modified to be revalidated by",
	badStatus:      "replies with this status are not stored",
	partial:        "the reply is not the whole response",
	eventStream:    "the reply is a stream of events",
	hasTrailers:    "the reply has trailers",
	notABatch:      "the reply cannot be cut into items by the route's batch",
	tooLarge:       "the body is larger than cache.max_object",
	tooSlow:        "the body has no length, and did not end in time",
	noRoom:         "too many large bodies are arriving at once",
	failed:         "the fetch has failed, or the reply does not meet cache.valid",
}

// Explain says what has become of the reply to an admitted request, which the stage has served from an empty store.
func (s *Stage) Explain(req *exchange.Request, status exchange.CacheStatus) *client.CacheExplanation {
	e := &client.CacheExplanation{Rule: s.rule(), Key: []client.Note{}}
	if !req.IsRead() {
		e.Why = "only GET and HEAD are cached; a write that succeeds drops what is stored for its URL"
		return e
	}
	why := reason(status.Reason)
	if r, ok := s.look(req); ok {
		// A slow body reaches its client before it is stored.
		began := time.Now()
		for s.store.cache.Flying(r.key) && time.Since(began) < longPatience+time.Second {
			time.Sleep(5 * time.Millisecond)
		}
		r, _ = s.look(req)
		e.Key, e.Tags = r.keyParts(), r.userTags()
		switch {
		case r.stored() != nil && why == "":
			e.Stored, e.Why = true, r.terms()
			return e
		case r.entry != nil:
			why = cmp.Or(why, r.entry.Value.note)
		case why == "" && time.Since(began) > longPatience-time.Second:
			e.Why = "the body is still arriving after " + spell(longPatience) + "; a node stores it if it comes whole"
			return e
		}
	}
	why = cmp.Or(why, failed)
	e.Reason, e.Why = string(why), sentences[why]
	if why == hasCredentials && !s.trimmed {
		e.Why = "the request has Authorization, and the reply is not public, s-maxage or must-revalidate"
	} else if why == noFreshness && s.trimmed {
		e.Why = "the route's ttl is not for this status; have the backend send max-age, or give the route cache.negative for a 404"
	}
	return e
}

// Held says what the store has for an admitted request.
func (s *Stage) Held(req *exchange.Request) string {
	r, ok := s.look(req)
	if !ok {
		return ""
	}
	switch left, outcome := r.freshness(); {
	case r.entry == nil:
		return "nothing"
	case r.stored() == nil:
		return "a note that the replies are not stored: " + string(r.entry.Value.note)
	case outcome == exchange.Hit:
		return fmt.Sprintf("a copy from %s ago, %s", spell(r.now.Sub(r.entry.Value.born)), freshFor(left))
	}
	return fmt.Sprintf("a stale copy from %s ago", spell(r.now.Sub(r.entry.Value.born)))
}

// look finds a request's entry, or for a batch that of its first id. It reports whether the request has a key.
func (s *Stage) look(req *exchange.Request) (*read, bool) {
	r := &read{Stage: s, req: req, resp: new(exchange.Response), class: s.classOf(req), now: time.Now()}
	if !req.IsRead() || s.excludes(req, r.class) != "" {
		return nil, false
	}
	if s.batch != nil {
		list, err := s.batch.split(req)
		if err != nil {
			return nil, false
		}
		r.req = req.Detach()
		r.req.Params = append(r.req.Params, "")
		s.batch.aim(r.req, list, list.ids[0])
	}
	r.find(r.policy.key(r.req))
	return r, true
}

func (s *Stage) rule() string {
	const keyedOnly = "the backend is sent only what is in the key"
	switch {
	case s.Off:
		return "off"
	case s.batch != nil:
		return "each id has an entry of its own, of which the first is shown; " + keyedOnly
	case s.trimmed:
		return fmt.Sprintf("ttl %s; %s", s.TTL, keyedOnly)
	}
	return "the reply's own headers decide"
}

// keyParts reads the key itself, so that it cannot differ from what is used.
func (r *read) keyParts() (parts []client.Note) {
	add := func(name, value string) { parts = append(parts, client.Note{Name: name, Value: strings.Clone(value)}) }
	key := r.policy.key(r.req)[len(r.prefix):]
	forwarding := ""
	if i := strings.IndexAny(key, "\x01\x02"); i >= 0 && r.req.Trusted && !r.trimmed {
		key, forwarding = key[:i], key[i+1:]
	}
	values := strings.Split(key, "\x00")
	site := strings.SplitN(values[0], "\n", 3)
	add("scheme", site[0])
	if !r.Ignore.Host {
		add("host", strings.Replace(site[1], "\r", " as ", 1))
	}
	add("path and query", site[2])
	for i, ref := range r.keyed[:min(len(r.keyed), len(values)-1)] {
		add(ref.String(), strings.ReplaceAll(strings.TrimPrefix(values[i+1], "\n"), "\n", ", "))
	}
	if forwarding != "" {
		add("from the proxy", strings.NewReplacer("\x01", ", ", "\x02", ", ").Replace(forwarding))
	}
	if o := r.stored(); o != nil && !r.trimmed {
		for _, name := range o.vary {
			add("Vary: "+name, r.req.Header.Get(name))
		}
	}
	return parts
}

func (r *read) userTags() (names []string) {
	tags := r.requestTags(r.req)
	if r.stored() != nil {
		tags = r.entry.Tags
	}
	for _, tag := range tags {
		if name, ok := strings.CutPrefix(tag, userTag); ok {
			names = append(names, name)
		}
	}
	return names
}

// terms says for how long the stored response is used, and by whose word.
func (r *read) terms() string {
	o, by := r.stored(), "the reply's headers"
	switch {
	case r.overrideTTL != 0 && isGood(o.status):
		by = "the route's switch"
	case o.lifetime != unset:
	case isGood(o.status):
		by = "the route's ttl"
	default:
		by = "the route's negative"
	}
	text := freshFor(r.staleAt(r.entry).Sub(r.now)) + ", by " + by
	if o.askEachTime() {
		text = "the backend is asked each time whether it is current, by the reply's headers"
	}
	if d := o.window(o.whileRevalidate, r.StaleWhileRevalidate); d > 0 {
		text += "; then served for " + spell(d) + " while it is refreshed"
	}
	if d := o.window(o.ifError, r.StaleIfError); d > 0 {
		text += "; stands in for failures for " + spell(d)
	}
	return text
}

func freshFor(d time.Duration) string {
	if d > config.Forever/2 {
		return "fresh until it is purged or evicted"
	}
	return "fresh for " + spell(d)
}

func spell(d time.Duration) string {
	if d < time.Second/2 {
		return "under a second"
	}
	return config.Lifetime(d.Round(time.Second)).String()
}

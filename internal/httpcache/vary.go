package httpcache

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/exchange"
)

const acceptEncoding = "accept-encoding"

// varyNames returns the fields that a reply varies on and some more, in lower case and sorted.
func varyNames(header exchange.Header, also ...string) []string {
	var names []string
	for _, name := range also {
		names = append(names, strings.ToLower(name))
	}
	for name := range header.List("Vary") {
		names = append(names, strings.Clone(strings.ToLower(name)))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// selector returns the request's values for the named fields, spelled so that requests which mean
// the same compare equal (RFC 9111, 4.1). It is in the request's scratch memory.
func (p *policy) selector(req *exchange.Request, names []string) string {
	b := req.Scratch.Tail()
	for _, name := range names {
		b = append(append(b, 0), name...)
		switch {
		case name == "cookie":
			b = p.appendCookies(append(b, ':'), req.Header, allCookies)
		case !req.Header.Has(name):
		case name == acceptEncoding || name == "accept-language":
			b = appendPreferences(append(b, ':'), req.Header, name)
		default:
			b = append(b, ':')
			for member := range req.Header.List(name) {
				b = append(append(b, member...), ',')
			}
		}
	}
	return req.Scratch.Keep(b)
}

// appendPreferences appends a list in which letter case and spaces mean nothing. The order of codings
// means nothing either, but many origins take the first of two languages with equal weight.
func appendPreferences(b []byte, header exchange.Header, name string) []byte {
	var room [8]string
	members := room[:0]
	for member := range header.List(name) {
		members = append(members, member)
	}
	if name == acceptEncoding {
		slices.Sort(members)
	}
	for _, member := range members {
		for _, c := range []byte(member) {
			if 'A' <= c && c <= 'Z' {
				c += 'a' - 'A'
			}
			if c != ' ' {
				b = append(b, c)
			}
		}
		b = append(b, ',')
	}
	return b
}

// withholds reports whether a trimmed fetch leaves out something that the request has under one of
// these names. The origin would then have answered this request otherwise.
func (p *policy) withholds(req *exchange.Request, names []string) bool {
	for _, name := range names {
		switch {
		case name == acceptEncoding, name == "x-forwarded-proto", name == "x-forwarded-host", p.keysHeader(name):
		case name == "cookie":
			for cookie := range req.Header.Cookies() {
				if !p.keysCookie(cookie.Name()) && !p.Ignore.Cookies.Match(cookie.Name()) {
					return true
				}
			}
		case req.Header.Has(name):
			return true
		}
	}
	return false
}

// mismatch returns "" if the object is for this request. Otherwise it returns what to add to the key
// to find the one that is. So a key holds its first variant, and that one leads to the others.
func (p *policy) mismatch(o *object, req *exchange.Request, c class) string {
	switch {
	case o.note != "" && o.noteClass != c:
		return [...]string{"\x03-", "\x03c", "\x03a", "\x03ca"}[c]
	case o.note == partial && !slices.ContainsFunc(req.Header, exchange.Field.AsksForPart):
		return "\x03w"
	case o.note == "" && c&withAuthorization != 0 && !o.public:
		return "\x03A"
	case len(o.vary) == 0 || p.trimmed:
		return ""
	}
	if selector := p.selector(req, o.vary); selector != o.selector {
		return selector
	}
	return ""
}

// addVary tells caches further on what the route's key holds, and that it takes a credential.
func (p *policy) addVary(req *exchange.Request, header *exchange.Header) {
	for _, name := range p.keyedHeaders {
		if !header.Lists("Vary", name) {
			header.Add("Vary", name)
		}
	}
	if req.Credential != "" && !header.Lists("Vary", req.Credential) {
		header.Add("Vary", req.Credential)
	}
	if p.keysSomeCookie && !header.Lists("Vary", "Cookie") {
		header.Add("Vary", "Cookie")
	}
}

// dropVary makes the object match requests whatever they have under this name.
func (o *object) dropVary(name string) {
	if i := slices.Index(o.vary, name); i >= 0 {
		o.vary = slices.Delete(o.vary, i, i+1)
		o.selector = strings.Join(slices.Delete(strings.Split(o.selector, "\x00"), i+1, i+2), "\x00")
	}
}

var fingerprintSeed = maphash.MakeSeed()

// fingerprint sums up all that an origin could tell this client from another by.
func (r *read) fingerprint() uint64 {
	var hash maphash.Hash
	hash.SetSeed(fingerprintSeed)
	for _, f := range r.req.Header {
		if !f.AsksForPart() && !f.Is(exchange.RequestID) && !f.IsTrace() && !f.Is("Cache-Control") {
			maphash.WriteComparable(&hash, f)
		}
	}
	return hash.Sum64() | 1
}

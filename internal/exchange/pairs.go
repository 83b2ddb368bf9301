package exchange

import (
	"iter"
	"net/url"
	"strings"
)

// A Pair is one name=value of a query or a Cookie field, exactly as it was sent.
type Pair string

// Name returns the text before the first "=".
func (p Pair) Name() string {
	name, _, _ := strings.Cut(string(p), "=")
	return Trim(name)
}

// Value returns the text after the first "=".
func (p Pair) Value() string {
	_, value, _ := strings.Cut(string(p), "=")
	return Trim(value)
}

// Cookies yields the cookies of a request header.
func (h Header) Cookies() iter.Seq[Pair] {
	return func(yield func(Pair) bool) {
		for line := range h.Values("Cookie") {
			for cookie := range strings.SplitSeq(line, ";") {
				cookie = Trim(cookie)
				if cookie != "" && !yield(Pair(cookie)) {
					return
				}
			}
		}
	}
}

// QueryPairs yields the parameters of a query, still escaped.
func QueryPairs(query string) iter.Seq[Pair] {
	return func(yield func(Pair) bool) {
		for pair := range strings.SplitSeq(query, "&") {
			if pair != "" && !yield(Pair(pair)) {
				return
			}
		}
	}
}

// UnescapeQuery decodes a parameter's name or value. Text that does not decode stands for itself.
func UnescapeQuery(s string) string {
	if decoded, err := url.QueryUnescape(s); err == nil {
		return decoded
	}
	return s
}

// WithoutParams returns a target, in scratch memory, without the parameters that drop picks by their names
// decoded and their values as sent.
func WithoutParams(target string, scratch *Scratch, drop func(name, value string) bool) string {
	path, query, _ := strings.Cut(target, "?")
	b, separator := append(scratch.Tail(), path...), byte('?')
	for pair := range QueryPairs(query) {
		if !drop(UnescapeQuery(pair.Name()), pair.Value()) {
			b, separator = append(append(b, separator), pair...), '&'
		}
	}
	return scratch.Keep(b)
}

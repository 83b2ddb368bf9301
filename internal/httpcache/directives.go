package httpcache

import (
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/exchange"
)

// unset marks a duration that the origin did not give.
const unset time.Duration = -1

// maxSeconds is what any larger number of seconds stands for (RFC 9111, 1.2.2).
const maxSeconds = 1 << 31

// directives are the response directives of Cache-Control or CDN-Cache-Control that weir acts on.
type directives struct {
	maxAge, sharedMaxAge     time.Duration
	whileRevalidate, ifError time.Duration

	noStore, private, noCache, public               bool
	mustRevalidate, proxyRevalidate, mustUnderstand bool
}

var noDirectives = directives{maxAge: unset, sharedMaxAge: unset, whileRevalidate: unset, ifError: unset}

// parseDirectives takes no-cache and private with field names as if they had none, which is stricter.
func parseDirectives(header exchange.Header, field string) directives {
	d := noDirectives
	for member := range header.List(field) {
		name, value, _ := strings.Cut(member, "=")
		switch strings.ToLower(exchange.Trim(name)) {
		case "max-age":
			setOnce(&d.maxAge, value)
		case "s-maxage":
			setOnce(&d.sharedMaxAge, value)
		case "stale-while-revalidate":
			setOnce(&d.whileRevalidate, value)
		case "stale-if-error":
			setOnce(&d.ifError, value)
		case "no-store":
			d.noStore = true
		case "private":
			d.private = true
		case "no-cache":
			d.noCache = true
		case "public":
			d.public = true
		case "must-revalidate":
			d.mustRevalidate = true
		case "proxy-revalidate":
			d.proxyRevalidate = true
		case "must-understand":
			d.mustUnderstand = true
		}
		d.noteSlips(member)
	}
	return d
}

// noteSlips keeps one such as "max-age=60; private", or a quote that is left open, from making a response shareable.
func (d *directives) noteSlips(member string) {
	if strings.Count(member, `"`) >= 2 {
		member = member[:strings.IndexByte(member, '"')] + member[strings.LastIndexByte(member, '"')+1:]
	}
	for word := range strings.FieldsFuncSeq(member, func(c rune) bool { return c == ';' || c == ',' || c == ' ' || c == '\t' || c == '=' }) {
		d.private = d.private || strings.EqualFold(word, "private")
		d.noStore = d.noStore || strings.EqualFold(word, "no-store")
	}
}

// setOnce keeps the first of a repeated directive. An invalid number counts as zero (RFC 9111, 4.2.1).
func setOnce(d *time.Duration, value string) {
	if *d == unset {
		if len(value) > 2 && value[0] == '"' && value[len(value)-1] == '"' {
			value = value[1 : len(value)-1]
		}
		*d, _ = parseSeconds(value)
	}
}

// parseSeconds reads a text that is all digits.
func parseSeconds(text string) (time.Duration, bool) {
	if d, rest := cutSeconds(text); text != "" && rest == "" {
		return d, true
	}
	return 0, false
}

// cutSeconds reads the digits at the start of a text.
func cutSeconds(text string) (d time.Duration, rest string) {
	for text != "" && '0' <= text[0] && text[0] <= '9' {
		d, text = min(10*d+time.Duration(text[0]-'0'), maxSeconds), text[1:]
	}
	return d * time.Second, text
}

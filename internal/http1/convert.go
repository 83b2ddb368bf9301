package http1

import (
	"slices"
	"strings"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/weirproxy/weir/internal/exchange"
)

// ConvertRequest fills in req from a request that came over HTTP/2. It writes the head as HTTP/1.1 and
// parses that, so one set of rules decides what may reach an origin. The framer has already refused line ends.
func ConvertRequest(from *http2.MetaHeadersFrame, limit int, req *exchange.Request) (Framing, error) {
	method, target, authority, fields := from.PseudoValue("method"), from.PseudoValue("path"), from.PseudoValue("authority"), from.RegularFields()
	head := AppendRequestLine(req.Scratch.Tail(), method, target)
	switch {
	case len(head) > limit:
		return Framing{}, ErrLineTooLong
	case from.Truncated || leastSize(fields) > limit:
		return Framing{}, ErrHeadTooLarge
	}
	// Two hosts that differ are refused (RFC 9113, 8.3.1).
	if !slices.ContainsFunc(fields, func(f hpack.HeaderField) bool {
		return f.Name == "host" && (authority == "" || strings.EqualFold(f.Value, authority))
	}) {
		head = AppendField(head, "Host", authority)
	}
	text := req.Scratch.Keep(appendConverted(head, fields))
	switch {
	case len(text) > limit:
		return Framing{}, ErrHeadTooLarge
	case strings.Contains(method, " ") || strings.Contains(target, " "):
		return Framing{}, SyntaxError("the method or the target holds a space")
	case slices.ContainsFunc(fields, isForbidden):
		return Framing{}, SyntaxError("a field is about the connection, which HTTP/2 forbids")
	}
	return parseRequest(text, req)
}

// leastSize spares the copying of fields that are too large, of which HPACK can name 4 KB in a byte.
func leastSize(fields []hpack.HeaderField) (n int) {
	for _, f := range fields {
		n += len(f.Value)
	}
	return n
}

func isForbidden(f hpack.HeaderField) bool {
	return exchange.Field{Name: f.Name}.IsAboutConnection() || f.Name == "te" && f.Value != "trailers"
}

// ConvertTrailer is ConvertRequest for the fields that follow a body.
func ConvertTrailer(fields []hpack.HeaderField) (exchange.Header, error) {
	if len(fields) == 0 {
		return nil, nil
	}
	lines := appendConverted(nil, fields)
	if len(lines) > maxTrailer {
		return nil, ErrHeadTooLarge
	}
	return parseTrailer(string(lines))
}

// appendConverted appends the fields with the cookies in one (RFC 9113, 8.2.3), and the empty line that ends them.
func appendConverted(b []byte, fields []hpack.HeaderField) []byte {
	for _, f := range fields {
		if f.Name == "cookie" {
			continue
		}
		start := len(b)
		b = AppendField(b, f.Name, f.Value)
		for i, c := range []byte(f.Name) { // as older origins expect
			if 'a' <= c && c <= 'z' && (i == 0 || f.Name[i-1] == '-') {
				b[start+i] = c - 'a' + 'A'
			}
		}
	}
	before := "Cookie: "
	for _, f := range fields {
		if f.Name == "cookie" {
			b, before = append(append(b, before...), f.Value...), "; "
		}
	}
	if before == "; " {
		b = append(b, '\r', '\n')
	}
	return append(b, '\r', '\n')
}

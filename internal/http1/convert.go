package http1

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/exchange"
)

// ConvertRequest fills in req from a request that came over HTTP/2. It writes the head as HTTP/1.1 and
// parses that, so one set of rules decides what may reach an origin. The HTTP/2 library has already
// refused line ends, and has lost the fields' order: they are sorted by name.
func ConvertRequest(from *http.Request, limit int, req *exchange.Request) (Framing, error) {
	if strings.Contains(from.Method, " ") || strings.Contains(from.RequestURI, " ") {
		return Framing{}, SyntaxError("the method or the target holds a space")
	}
	head := AppendRequestLine(req.Scratch.Tail(), from.Method, from.RequestURI)
	firstLine := len(head)
	if host := from.Header["Host"]; len(host) == 0 || !strings.EqualFold(host[0], from.Host) {
		head = AppendField(head, "Host", from.Host) // two that differ are refused (RFC 9113, 8.3.1)
	}
	if len(from.Trailer) > 0 {
		head = AppendField(head, "Trailer", strings.Join(slices.Sorted(maps.Keys(from.Trailer)), ", "))
	}
	text := req.Scratch.Keep(appendSorted(head, from.Header))
	switch {
	case firstLine > limit:
		return Framing{}, ErrLineTooLong
	case len(text) > limit:
		return Framing{}, ErrHeadTooLarge
	}
	return parseRequest(text, req)
}

// ConvertTrailer is ConvertRequest for the fields that follow a body.
func ConvertTrailer(from http.Header) (exchange.Header, error) {
	lines := appendSorted(nil, from)
	switch {
	case len(lines) == len("\r\n"):
		return nil, nil
	case len(lines) > maxTrailer:
		return nil, ErrHeadTooLarge
	}
	return parseTrailer(string(lines))
}

// appendSorted appends the fields, and the empty line that ends them.
func appendSorted(b []byte, header http.Header) []byte {
	names := slices.AppendSeq(make([]string, 0, 32), maps.Keys(header))
	slices.Sort(names)
	for _, name := range names {
		for _, value := range header[name] {
			b = AppendField(b, name, value)
		}
	}
	return append(b, '\r', '\n')
}

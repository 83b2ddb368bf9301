package httpcache

import (
	"net/http"
	"strings"

	"github.com/weirproxy/weir/internal/exchange"
)

func weakMatch(a, b string) bool { return strings.TrimPrefix(a, "W/") == strings.TrimPrefix(b, "W/") }

// notModified reports whether the client has the response with this header (RFC 9111, 4.3.2).
func notModified(request, response exchange.Header) bool {
	if request.Has("If-None-Match") {
		have := response.Get("ETag")
		for tag := range request.List("If-None-Match") {
			if tag == "*" || have != "" && weakMatch(tag, have) {
				return true
			}
		}
		return false
	}
	text := request.Get("If-Modified-Since")
	if text == "" {
		return false
	}
	changed := response.Get("Last-Modified")
	if changed == text {
		return true
	}
	if changed == "" {
		changed = response.Get("Date")
	}
	since, sinceErr := http.ParseTime(text)
	modified, modifiedErr := http.ParseTime(changed)
	return sinceErr == nil && modifiedErr == nil && !modified.After(since)
}

// AnswerCondition turns a successful response into a 304 if the client has it, and reports whether it has.
func AnswerCondition(req *exchange.Request, resp *exchange.Response) bool {
	has := resp.Status/100 == 2 && notModified(req.Header, resp.Header)
	if has {
		makeNotModified(resp)
	}
	return has
}

// makeNotModified turns a response into its 304 (RFC 9110, 15.4.5).
func makeNotModified(resp *exchange.Response) {
	resp.Status, resp.Reason = http.StatusNotModified, ""
	resp.Header.Del("Content-Type", "Content-Encoding", "Content-Language", "Content-Range", "Trailer")
	resp.Body.Discard()
}

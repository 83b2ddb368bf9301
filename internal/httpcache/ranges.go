package httpcache

import (
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/weirproxy/weir/internal/exchange"
)

// A span is the bytes from start up to end. It is empty if the range asked for lies outside the body.
type span struct{ start, end int64 }

// parseRange reads a Range that asks for one span of a body of this size (RFC 9110, 14.1.2). Any
// other is not ok, and gets the whole body.
func parseRange(text string, size int64) (s span, ok bool) {
	if !exchange.HasPrefixFold(text, "bytes=") || size == 0 {
		return s, false
	}
	from, to, dash := strings.Cut(exchange.Trim(text[len("bytes="):]), "-")
	first, firstOK := parsePosition(from)
	last, lastOK := parsePosition(to)
	switch {
	case !dash:
		return s, false
	case from == "" && lastOK:
		return span{max(size-last, 0), size}, true
	case firstOK && to == "":
		return span{min(first, size), size}, true
	case firstOK && lastOK && first <= last:
		return span{min(first, size), min(last+1, size)}, true
	}
	return s, false
}

func parsePosition(text string) (int64, bool) {
	if text == "" || strings.Trim(text, "0123456789") != "" {
		return 0, false
	}
	n, err := strconv.ParseUint(text, 10, 62) // too large is beyond any body
	return int64(n), err == nil || errors.Is(err, strconv.ErrRange)
}

// rangeStillApplies checks If-Range, which needs a strong match (RFC 9110, 13.1.5).
func rangeStillApplies(request, response exchange.Header) bool {
	validator := request.Get("If-Range")
	return validator == "" || validator == response.Get("Last-Modified") ||
		validator == response.Get("ETag") && !strings.HasPrefix(validator, "W/")
}

// makePartial turns a whole response into the answer to a range.
func makePartial(resp *exchange.Response, s span) {
	size, text := resp.Scratch.Int(resp.Body.Length), &resp.Scratch
	resp.Reason, resp.Body = "", exchange.Whole(resp.Body.Bytes[s.start:s.end])
	if s.start == s.end {
		resp.Status = http.StatusRequestedRangeNotSatisfiable
		resp.Header.Del("Cache-Control", "CDN-Cache-Control", "Expires", "Content-Type", "Content-Encoding")
		resp.Header.Set("Content-Range", text.Join("bytes */", size))
		return
	}
	resp.Status = http.StatusPartialContent
	resp.Header.Del("Content-MD5", "Content-Digest")
	resp.Header.Set("Content-Range", text.Join("bytes ", text.Int(s.start), "-", text.Int(s.end-1), "/", size))
}

// wholeLength returns the length of the response that a reply is all or part of, or Unknown.
func wholeLength(resp *exchange.Response) int64 {
	if resp.Status != http.StatusPartialContent {
		return resp.Body.Length
	}
	_, total, _ := strings.Cut(resp.Header.Get("Content-Range"), "/")
	if n, ok := parsePosition(total); ok {
		return n
	}
	return exchange.Unknown
}

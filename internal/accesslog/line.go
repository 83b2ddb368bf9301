package accesslog

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/exchange"
)

func appendLine(b []byte, times *stamper, route string, req *exchange.Request, resp *exchange.Response, took time.Duration) []byte {
	b = times.append(append(b, `{"time":"`...), req.Start)
	b = appendText(append(b, '"'), "request_id", req.ID)
	if req.Span != nil && req.Span.SpanContext().IsSampled() {
		b = appendText(b, "trace_id", req.Span.SpanContext().TraceID().String())
	}
	b = appendText(b, "ip", req.IP)
	b = appendText(b, "method", req.Method)
	b = appendText(b, "host", req.Host)
	b = appendText(b, "path", req.Path())
	b = appendText(b, "query", Redact(req.Query(), &req.Scratch))
	b = strconv.AppendInt(append(b, `,"status":`...), int64(resp.Status), 10)
	b = strconv.AppendInt(append(b, `,"bytes":`...), resp.Sent, 10)
	b = appendThousandths(strconv.AppendInt(append(b, `,"duration_ms":`...), took.Milliseconds(), 10), took.Microseconds())
	b = appendText(b, "route", route)
	b = appendText(b, "cache", resp.Cache.Outcome.String())
	b = appendText(b, "reason", resp.Cache.Reason)
	b = appendText(b, "degraded", resp.Degraded)
	b = appendText(b, "upstream", resp.Upstream)
	if resp.Err != nil {
		b = appendText(b, "error", resp.Err.Code)
		b = appendText(b, "detail", resp.Err.Error())
	}
	b = appendText(b, "user_agent", req.Header.Get("User-Agent"))
	return append(b, '}', '\n')
}

// appendText appends a member, unless its value is empty.
func appendText(b []byte, name, value string) []byte {
	if value == "" {
		return b
	}
	b = append(append(append(b, ',', '"'), name...), '"', ':')
	for _, c := range []byte(value) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(value) // a string always encodes
			return append(b, quoted...)
		}
	}
	return append(append(append(b, '"'), value...), '"')
}

func appendThousandths(b []byte, n int64) []byte {
	return append(b, '.', byte('0'+n/100%10), byte('0'+n/10%10), byte('0'+n%10))
}

var secretWords = []string{"token", "key", "secret", "pass", "pwd", "auth", "sig", "code", "session", "credential", "jwt"}

// Redacted stands for a value that is hidden.
const Redacted = "REDACTED"

// SuggestsSecret reports whether a name in lower case is such as secrets have.
func SuggestsSecret(name string) bool {
	return slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(name, word) })
}

// Redact hides the value of each query parameter whose name suggests a secret.
func Redact(query string, scratch *exchange.Scratch) string {
	b := scratch.Tail()
	for query != "" {
		end := strings.IndexAny(query, "&;") // some origins split at either
		if end < 0 {
			end = len(query)
		}
		pair := exchange.Pair(query[:end])
		if SuggestsSecret(strings.ToLower(exchange.UnescapeQuery(pair.Name()))) {
			b = append(append(b, pair.Name()...), "="+Redacted...)
		} else {
			b = append(b, pair...)
		}
		next := min(end+1, len(query))
		b, query = append(b, query[end:next]...), query[next:]
	}
	return scratch.Keep(b)
}

// A stamper formats times in RFC 3339 with milliseconds, and the slow part only once a second.
type stamper struct {
	second int64
	text   []byte
}

func (c *stamper) append(b []byte, t time.Time) []byte {
	if t.Unix() != c.second {
		c.second, c.text = t.Unix(), t.UTC().AppendFormat(c.text[:0], "2006-01-02T15:04:05")
	}
	return append(appendThousandths(append(b, c.text...), int64(t.Nanosecond()/1e6)), 'Z')
}

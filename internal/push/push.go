// Package push makes an attempt at delivery by a request to an upstream, and says what its answer means.
package push

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/delivery"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/upstream"
)

const (
	// recheck is how soon delivery asks again of an upstream that takes no requests.
	recheck       = 50 * time.Millisecond
	maxRetryAfter = 24 * time.Hour
	maxReply      = 64 << 10 // read so that the connection can be used again
	maxQuoted     = 200
)

// A Sender pushes to one upstream.
type Sender struct {
	// Upstream returns nil during a reload that adds or removes it.
	Upstream func() *upstream.Upstream
	// Key signs each request, unless it is empty.
	Key []byte
	// Patience is for the reply's body. The upstream's timeout is for its header.
	Patience time.Duration

	sawOutage atomic.Bool
}

// Send makes an attempt at the work with this id. The request's body is in memory.
func (s *Sender) Send(ctx context.Context, req *exchange.Request, id string, attempt int) delivery.Outcome {
	u := s.Upstream()
	if u == nil || u.IsResting(req) {
		return delivery.Outcome{Verdict: delivery.Untried, Wait: recheck}
	}
	req.Client, req.Start = exchange.Until{Context: ctx}, clock.Now()
	req.Header.Set(message.IdempotencyField, id)
	req.Header.Set("Weir-Attempt", strconv.Itoa(attempt))
	s.sign(req, id)

	var resp exchange.Response
	defer resp.Discard()
	probe := u.IsFailing()
	err := u.Serve(req, &resp)
	// The failure that opens the breaker is counted, and those that were under way beside it are not.
	outage := u.IsFailing()
	outage = (s.sawOutage.Swap(outage) || probe) && outage
	if err != nil {
		return Failure(ctx, err, outage)
	}
	reply := s.read(ctx, &resp.Body)
	if resp.Status/100 == 2 {
		return delivery.Outcome{}
	}
	o := delivery.Outcome{Verdict: delivery.Again, Error: describe(resp.Status, reply), Wait: retryAfter(resp.Header)}
	switch {
	case resp.Status >= http.StatusInternalServerError && outage:
		o.Verdict = delivery.Excused
	case resp.Status < http.StatusInternalServerError && resp.Status != http.StatusRequestTimeout && resp.Status != http.StatusTooManyRequests:
		o.Verdict = delivery.Failed
	}
	return o
}

// Failure returns the outcome of an attempt that an upstream has ended with an error, perhaps in an outage.
func Failure(ctx context.Context, err error, outage bool) delivery.Outcome {
	switch {
	case upstream.IsRefusal(err):
		return delivery.Outcome{Verdict: delivery.Untried, Wait: recheck}
	case outage || ctx.Err() != nil:
		return delivery.Outcome{Verdict: delivery.Excused, Error: err.Error()}
	}
	return delivery.Outcome{Verdict: delivery.Again, Error: err.Error()}
}

// sign adds the fields of Standard Webhooks.
func (s *Sender) sign(req *exchange.Request, id string) {
	if len(s.Key) == 0 {
		return
	}
	timestamp, mac := strconv.FormatInt(req.Start.Unix(), 10), hmac.New(sha256.New, s.Key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(req.Body.Bytes)
	req.Header.Set("webhook-id", id)
	req.Header.Set("webhook-timestamp", timestamp)
	req.Header.Set("webhook-signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
}

// read returns the start of a body. The status has said all that matters, so a fault in it changes nothing.
func (s *Sender) read(ctx context.Context, body *exchange.Body) []byte {
	if body.Stream == nil {
		return body.Bytes
	}
	ctx, cancel := context.WithTimeout(ctx, s.Patience)
	defer cancel()
	body.Stream.Watch(exchange.Until{Context: ctx})
	start, _ := io.ReadAll(io.LimitReader(body.Stream, maxReply))
	return start
}

func describe(status int, reply []byte) string {
	text := fmt.Sprint("the backend answered ", status)
	if quoted := strings.Join(strings.Fields(string(reply[:min(len(reply), maxQuoted)])), " "); quoted != "" {
		text += ": " + quoted
	}
	return text
}

func retryAfter(header exchange.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	date, _ := http.ParseTime(value) // anything else is long ago
	return min(max(time.Until(date), 0), maxRetryAfter)
}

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
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/delivery"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/fill"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/tracing"
	"github.com/weirproxy/weir/internal/upstream"
)

const (
	// recheck is how soon delivery asks again of an upstream that takes no requests.
	recheck       = 50 * time.Millisecond
	maxRetryAfter = 24 * time.Hour
	drained       = 64 << 10 // bytes of a reply that are read in any case, so that the connection can be used again
	maxQuoted     = 200
)

// Outlets are what a Sender needs of its node.
type Outlets interface {
	// Upstream returns nil if none has the name, as during a reload that adds or removes it.
	Upstream(name string) *upstream.Upstream
	Tracer() *tracing.Tracer
}

// A Sender pushes to one upstream.
type Sender struct {
	source   string
	delivery config.Delivery
	upstream *config.Upstream
	outlets  Outlets
	key      []byte

	run run
}

// NewSender returns the sender for a group or a queue whose keys have a push.
func NewSender(source string, keys config.Delivery, cfg *config.Config, outlets Outlets) *Sender {
	key, _ := keys.Push.SigningKey() // checked with the configuration
	return &Sender{source: source, delivery: keys, upstream: cfg.Upstreams[keys.Push.Upstream], outlets: outlets, key: key}
}

// Work is what one attempt is at.
type Work struct {
	ID      string
	Attempt int
	// Values fill in the path and the balancer's key. Their body is what is posted, unless there is a Request.
	fill.Values
	// Header is added to such a post.
	Header exchange.Header
	// Request is a client's own, with its body in memory. A redirect is then a success too.
	Request *exchange.Request
	Timeout time.Duration
	// Impatient says that the Timeout is a caller's choice, and its running out no fault of the upstream's.
	Impatient bool
	// Keep is how large a reply's body is wanted.
	Keep config.Size
}

// A Reply is an upstream's answer. Its Body is nil unless that has arrived whole and is within the size wanted.
type Reply struct {
	Status int
	Header exchange.Header
	Body   []byte
}

// Send makes an attempt, and returns the reply if there was one.
func (s *Sender) Send(ctx context.Context, w Work) (delivery.Outcome, *Reply) {
	req, err := s.request(w)
	if err != nil {
		return delivery.Outcome{Verdict: delivery.Failed, Error: "push.path: " + err.Error()}, nil
	}
	u := s.outlets.Upstream(s.delivery.Push.Upstream)
	if u == nil || u.IsResting(req) {
		return delivery.Outcome{Verdict: delivery.Untried, Wait: recheck}, nil
	}
	end := s.outlets.Tracer().Deliver(s.source, w.ID, w.Attempt, req)
	if !s.upstream.Forward.Headers {
		req.Header = slices.DeleteFunc(req.Header, func(f exchange.Field) bool {
			return !f.IsAny("Content-Type", "Content-Encoding") && !message.IsReserved(f) && (req.Span == nil || !f.Is(exchange.TraceParent))
		})
	}
	s.sign(req, w.ID)
	outcome, reply := s.attempt(ctx, u, req, w)
	if reply != nil && outcome.Error != "" {
		end(describe(reply.Status, nil)) // a span has nothing of a body
	} else {
		end(outcome.Error)
	}
	return outcome, reply
}

func (s *Sender) attempt(ctx context.Context, u *upstream.Upstream, req *exchange.Request, w Work) (delivery.Outcome, *Reply) {
	req.Client = exchange.Until{Context: ctx}
	var resp exchange.Response
	defer resp.Discard()
	probe := u.IsFailing()
	err := u.Serve(req, &resp)
	if err != nil && (ctx.Err() != nil || upstream.IsRefusal(err) || w.Impatient && upstream.IsTimeout(err)) { // which say nothing of the upstream
		return Failure(ctx, err, false), nil
	}
	outage, pause := s.run.note(resp.Status, err, probe, u.IsFailing())
	if s.upstream.Breaker.Off {
		pause = 0
	}
	if err != nil {
		o := Failure(ctx, err, outage)
		o.Pause = pause
		return o, nil
	}
	start, whole := s.read(ctx, &resp.Body, max(int64(w.Keep), drained))
	reply := &Reply{Status: resp.Status}
	if w.Keep > 0 {
		reply.Header = resp.Header.Clone()
		if whole {
			reply.Body = append([]byte{}, start...)
		}
	}
	if resp.Status/100 == 2 || resp.Status/100 == 3 && w.Request != nil {
		return delivery.Outcome{}, reply
	}
	o := delivery.Outcome{Verdict: delivery.Again, Error: describe(resp.Status, start), Wait: retryAfter(resp.Header), Pause: pause}
	switch {
	case outage && isUnavailable(resp.Status):
		o.Verdict = delivery.Excused
	case outage:
		o.Verdict = delivery.Doubted
	case resp.Status < http.StatusInternalServerError && resp.Status != http.StatusRequestTimeout && resp.Status != http.StatusTooManyRequests:
		o.Verdict = delivery.Failed
	}
	return o, reply
}

func (s *Sender) request(w Work) (req *exchange.Request, err error) {
	if req = w.Request; req == nil {
		req = &exchange.Request{Method: http.MethodPost, Header: w.Header, Body: w.Body}
		req.Target, err = w.OnePath(s.delivery.Push.Path)
	}
	if key, hashes := s.upstream.Affinity(); hashes {
		req.Affinity = w.Lenient(key)
	}
	req.Start = clock.Now()
	req.Timeout = w.Timeout
	req.Impatient = w.Impatient
	req.Header.Set(message.IdempotencyField, w.ID)
	req.Header.Set("Weir-Attempt", strconv.Itoa(w.Attempt))
	return req, err
}

// Failure returns the outcome of an attempt that an upstream has ended with an error, perhaps in an outage.
func Failure(ctx context.Context, err error, outage bool) delivery.Outcome {
	switch {
	case ctx.Err() != nil:
		return delivery.Outcome{Verdict: delivery.Untried}
	case upstream.IsRefusal(err):
		return delivery.Outcome{Verdict: delivery.Untried, Wait: recheck}
	case outage && upstream.IsTimeout(err):
		return delivery.Outcome{Verdict: delivery.Doubted, Error: err.Error()}
	case outage:
		return delivery.Outcome{Verdict: delivery.Excused, Error: err.Error()}
	}
	return delivery.Outcome{Verdict: delivery.Again, Error: err.Error()}
}

// sign adds the fields of Standard Webhooks.
func (s *Sender) sign(req *exchange.Request, id string) {
	if len(s.key) == 0 {
		return
	}
	timestamp, mac := strconv.FormatInt(req.Start.Unix(), 10), hmac.New(sha256.New, s.key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(req.Body.Bytes)
	req.Header.Set("webhook-id", id)
	req.Header.Set("webhook-timestamp", timestamp)
	req.Header.Set("webhook-signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
}

// read returns the start of a body. The status has said all that matters, so a fault in it is no failure.
func (s *Sender) read(ctx context.Context, body *exchange.Body, limit int64) (start []byte, whole bool) {
	if body.Stream == nil {
		return body.Bytes, true
	}
	ctx, cancel := context.WithTimeout(ctx, s.delivery.Lease)
	defer cancel()
	body.Stream.Watch(exchange.Until{Context: ctx})
	start, err := io.ReadAll(io.LimitReader(body.Stream, limit+1))
	return start, err == nil && int64(len(start)) <= limit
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

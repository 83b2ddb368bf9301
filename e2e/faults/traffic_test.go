package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// traffic is the clients of a system, and its backend. Each node has clients that stay with it whatever happens to
// it, and others go from node to node.
type traffic struct {
	*system
	http *http.Client
	// writers make work, and the others go on until that is done.
	writers, others *crew
	pages           pages

	serials, attempts atomic.Int64
	confirmed         sync.Map // when each node has last confirmed a write
	// gentle makes consumers ack all that they get.
	gentle atomic.Bool
}

// callTimeout is far beyond the time in which a node must refuse.
const callTimeout = 10 * time.Second

func startTraffic(s *system) *traffic {
	tr := &traffic{system: s, http: &http.Client{Timeout: callTimeout, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
	tr.startBackend()
	tr.others, tr.writers = newCrew(s), newCrew(s)
	tr.startConsumers()
	tr.startReaders()
	tr.startWriters()
	return tr
}

// A crew is goroutines that stop together.
type crew struct {
	*system
	ctx     context.Context
	cancel  func()
	running sync.WaitGroup
}

func newCrew(s *system) *crew {
	c := &crew{system: s}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	s.t.Cleanup(c.stop)
	return c
}

func (c *crew) stop() {
	c.cancel()
	c.running.Wait()
}

// rest sleeps for about this long, and reports whether to go on.
func (c *crew) rest(dice *rand.Rand, mean time.Duration) bool {
	select {
	case <-c.ctx.Done():
	case <-time.After(mean/2 + upTo(dice, mean)):
	}
	return c.ctx.Err() == nil
}

// repeat takes one step after another, with rests between.
func (c *crew) repeat(rest time.Duration, step func(*rand.Rand)) {
	dice := c.dice()
	c.running.Go(func() {
		for c.rest(dice, rest) {
			step(dice)
		}
	})
}

// launch begins steps however long the earlier ones take, so that a call that hangs does not hide a recovery.
func (c *crew) launch(rest time.Duration, step func(*rand.Rand)) {
	c.repeat(rest, func(dice *rand.Rand) {
		own := rand.New(rand.NewPCG(dice.Uint64(), 0))
		c.running.Go(func() { step(own) })
	})
}

func upTo(dice *rand.Rand, most time.Duration) time.Duration {
	return time.Duration(dice.Int64N(int64(most)))
}

func pick[T any](dice *rand.Rand, list []T) T { return list[dice.IntN(len(list))] }

// roam picks one of some nodes as a load balancer would: nearly always one that works.
func (tr *traffic) roam(dice *rand.Rand, nodes []*process) *process {
	working := filter(nodes, func(p *process) bool {
		last, ok := tr.confirmed.Load(p)
		return ok && tr.now()-last.(moment) < 500*time.Millisecond
	})
	if len(working) == 0 || dice.IntN(100) == 0 {
		return pick(dice, nodes)
	}
	return pick(dice, working)
}

// A number is the body of all messages, jobs, results and pages. A queued write has it within a request or a reply.
type number struct {
	N    int     `json:"n,omitempty"`
	Body *number `json:"body,omitempty"`
}

func numberIn(text []byte) int {
	var n number
	_ = json.Unmarshal(text, &n)
	if n.Body != nil { // what has none is zero, which nobody has written
		return n.Body.N
	}
	return n.N
}

// ask calls a node's API, or its gateway for a path outside /v1. Without a body it is a GET. Headers are names and
// values in turn.
func (tr *traffic) ask(node *process, path string, body, reply any, headers ...string) call {
	method, port, content := http.MethodGet, gatewayPort, []byte(nil)
	if body != nil {
		method, headers = http.MethodPost, append(headers, "Content-Type", "application/json")
		content, _ = json.Marshal(body)
	}
	if strings.HasPrefix(path, "/v1/") {
		port, headers = apiPort, append(headers, "Authorization", "Bearer "+token)
	}
	req, _ := http.NewRequest(method, "http://"+node.ip+port+path, bytes.NewReader(content))
	req.Host = "shop.test"
	for pair := range slices.Chunk(headers, 2) {
		if pair[1] != "" {
			req.Header.Set(pair[0], pair[1])
		}
	}
	req.GetBody = nil // or the transport would send a write again unseen
	c := call{span: span{Began: tr.now()}, Node: node.name}
	resp, err := tr.http.Do(req)
	if err == nil {
		content, err = io.ReadAll(resp.Body)
		resp.Body.Close()
	}
	c.Ended = tr.now()
	if err != nil {
		c.Error = err.Error()
		return c
	}
	c.Status = resp.StatusCode
	if !c.ok() {
		c.Error = strings.TrimSpace(string(content))
	}
	switch {
	case c.ok() && (reply == nil || json.Unmarshal(content, reply) == nil):
	case c.Status == http.StatusServiceUnavailable && resp.Header.Get("Retry-After") != "":
	case c.Status == http.StatusConflict && strings.HasSuffix(path, "ack"):
		_ = json.Unmarshal(content, reply)
	default:
		tr.surprise("%s has answered %s %s with %d %.300s (Retry-After: %q)", node.name, method, path, c.Status, content, resp.Header.Get("Retry-After"))
	}
	return c
}

package jobs

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/tracing"
)

// An Order asks for a job. Its Write and its keys may be borrowed, but for Key.
type Order struct {
	Queue string
	// Payload is JSON, unless there is a Write, which has come by Route.
	Payload []byte
	Write   *Write
	Route   string

	Priority int
	Key      string
	RunAt    time.Time
	Timeout  time.Duration
	// IdempotencyKey is the Caller's own. Unique, the values of job.unique, is the same for all on the route.
	IdempotencyKey, Caller string
	Unique                 []string
	// Owner is the Caller as far as weir has verified it.
	Owner string
	// By goes into the history.
	By string
	// Trace is kept only if it is valid.
	Trace client.Trace
}

func (o *Order) job() (*Job, error) {
	switch {
	case o.Priority < 0 || o.Priority > config.MaxPriority:
		return nil, fmt.Errorf("priority: must be from 0 to %d", config.MaxPriority)
	case time.Until(o.RunAt) > config.MaxDelay:
		return nil, errors.New("run_at: is more than a year ahead")
	}
	if err := message.CheckKeys(o.Key, o.IdempotencyKey); err != nil {
		return nil, err
	}
	j := &Job{Queue: o.Queue, key: o.Key, Route: o.Route, owner: hashOfCaller(o.Owner), payload: o.Payload, trace: tracing.Checked(o.Trace)}
	j.id = newID()
	j.priority = uint8(o.Priority)
	j.timeout = o.Timeout
	if o.Key != "" {
		j.line = dedupe.HashOf("key", o.Key)
	}
	scope := "queue " + o.Queue
	if o.Write != nil {
		j.payload, scope = o.Write.encode(), "route "+o.Route
	}
	if o.IdempotencyKey != "" {
		j.once = dedupe.HashOf("once", scope, o.Caller, o.IdempotencyKey)
	}
	if o.Unique != nil {
		j.unique = dedupe.HashOf(append([]string{"unique", scope}, o.Unique...)...)
	}
	switch w := o.Write; {
	case o.IdempotencyKey == "" && o.Unique == nil:
	case w != nil:
		j.caller = hashOfCaller(o.Caller)
		j.fingerprint = dedupe.HashOf(w.Method, w.Asked, string(w.Body))
	default:
		j.fingerprint = fingerprintOf(o.Payload)
	}
	return j, nil
}

func hashOfCaller(caller string) (h dedupe.Hash) {
	if caller != "" {
		h = dedupe.HashOf("caller", caller)
	}
	return h
}

// fingerprintOf does not depend on the spacing of some JSON.
func fingerprintOf(payload []byte) dedupe.Hash {
	var compact bytes.Buffer
	_ = json.Compact(&compact, payload) // it has been parsed
	return dedupe.HashOf(compact.String())
}

package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// GroupKeys are a group's keys, as in the file.
type GroupKeys struct {
	Topics    []string `json:"topics"`
	Where     string   `json:"where,omitempty"`
	Transform string   `json:"transform,omitempty"`
	QoS       *int     `json:"qos,omitempty"`

	Push    *Push      `json:"push,omitempty"`
	Forward string     `json:"forward,omitempty"`
	Purge   []string   `json:"purge,omitempty"`
	Refresh []string   `json:"refresh,omitempty"`
	Add     *FilterKey `json:"add,omitempty"`

	Rate        string `json:"rate,omitempty"`
	Concurrency int    `json:"concurrency,omitempty"`
	Lease       string `json:"lease,omitempty"`
	Expires     string `json:"expires,omitempty"`
	Retry       *Retry `json:"retry,omitempty"`
	// MaxBacklog is a count, or a size such as "1GB".
	MaxBacklog any `json:"max_backlog,omitempty"`
}

// HiddenSecret stands for a Secret in replies. Putting it back is refused, so that no push goes unsigned by mistake.
const HiddenSecret = "(hidden)"

// Push says where messages are posted.
type Push struct {
	Upstream string `json:"upstream"`
	Path     string `json:"path,omitempty"`
	Secret   string `json:"secret,omitempty"`
}

// A FilterKey names a filter, and the template of an id in it.
type FilterKey struct {
	Filter string `json:"filter"`
	Key    string `json:"key"`
}

// Retry says how often, and when, a message is tried again.
type Retry struct {
	Attempts   int    `json:"attempts,omitempty"`
	Backoff    string `json:"backoff,omitempty"`
	MaxBackoff string `json:"max_backoff,omitempty"`
}

// A Group is a group's keys and its state.
type Group struct {
	GroupState
	GroupKeys
}

// GroupState describes a group, or a queue.
type GroupState struct {
	Name string `json:"name"`
	// Source is file or api.
	Source string `json:"source"`
	// Detached says why the group only keeps its messages, if it does: it has left the file, say.
	Detached string `json:"detached,omitempty"`
	// Stalled says why the group gets no messages from RabbitMQ, if it does not. Backlog may then be too low.
	Stalled string `json:"stalled,omitempty"`
	Paused  bool   `json:"paused"`
	// Backlog counts all that is neither acked nor dead, and so InFlight and those that wait for a retry.
	Backlog      int   `json:"backlog"`
	BacklogBytes int64 `json:"backlog_bytes"`
	InFlight     int   `json:"in_flight"`
	Dead         int   `json:"dead"`
	// OldestAge is in seconds.
	OldestAge float64     `json:"oldest_age"`
	Totals    GroupTotals `json:"totals"`
	// States counts a queue's jobs.
	States map[State]int `json:"states,omitempty"`
}

// GroupTotals run from the node's start.
type GroupTotals struct {
	Delivered uint64 `json:"delivered"` // attempts
	Acked     uint64 `json:"acked"`
	Retried   uint64 `json:"retried"`
	Dead      uint64 `json:"dead"`
	Skipped   uint64 `json:"skipped"` // by where, or as repeats
}

// Groups lists all groups.
type Groups struct {
	Groups []Group `json:"groups"`
}

// BusStatus describes the bus. Its totals run from the node's start.
type BusStatus struct {
	Published  uint64 `json:"published"`
	Duplicates uint64 `json:"duplicates"`
	Unrouted   uint64 `json:"unrouted"` // published, and wanted by no group
	Refused    uint64 `json:"refused"`  // with 503
	Delayed    int    `json:"delayed"`
	Keys       int    `json:"keys"`
	Bytes      int64  `json:"bytes"`
	MaxBytes   int64  `json:"max_bytes"`
	// Full says why all publishers are refused, if they are.
	Full         string  `json:"full,omitempty"`
	Listeners    int     `json:"listeners"`
	ListenersCut uint64  `json:"listeners_cut"`
	Groups       []Group `json:"groups"`
}

// A Pull asks for messages.
type Pull struct {
	Max int `json:"max,omitempty"`
	// Wait, such as "5s", is how long to wait for the first.
	Wait Duration `json:"wait,omitempty"`
}

// A MessageAttempt is a message as a pull gives it. It has no receipt in a group with QoS 0.
type MessageAttempt struct {
	Message
	Attempt int    `json:"attempt"`
	Receipt string `json:"receipt,omitempty"`
}

// MessageAttempts answer a Pull.
type MessageAttempts struct {
	Messages []MessageAttempt `json:"messages"`
	// Lease is in seconds.
	Lease float64 `json:"lease"`
}

// Receipts name attempts, to ack them.
type Receipts struct {
	Receipts []string `json:"receipts"`
}

// A Nack ends attempts as failures.
type Nack struct {
	Receipts
	// Requeue, if false, makes the messages dead letters at once.
	Requeue *bool `json:"requeue,omitempty"`
	// Delay replaces the backoff.
	Delay Duration `json:"delay,omitempty"`
	Error string   `json:"error,omitempty"`
	// Untried says that the work was not begun, so the attempts do not count.
	Untried bool `json:"untried,omitempty"`
}

// An Extension makes leases last longer: for Lease from now, or else for the group's.
type Extension struct {
	Receipts
	Lease Duration `json:"lease,omitempty"`
}

// Settled answers a call with receipts, all of which have taken effect.
type Settled struct {
	Count int `json:"count"`
}

// A DeadLetter is a message that its group has given up on.
type DeadLetter struct {
	Message
	Attempts int       `json:"attempts"`
	Error    string    `json:"error"`
	Died     time.Time `json:"died"`
}

// DeadLetters are one page of a group's, the oldest first. Cursor is set if there may be more.
type DeadLetters struct {
	Messages []DeadLetter `json:"messages"`
	Cursor   string       `json:"cursor,omitempty"`
}

// A Selection names dead letters. Without IDs it stands for all.
type Selection struct {
	IDs []string `json:"ids,omitzero"`
}

// Selected answers a Selection.
type Selected struct {
	Replayed  *int `json:"replayed,omitempty"`
	Discarded *int `json:"discarded,omitempty"`
	// Missing are the ids that are no dead letter's.
	Missing []string `json:"missing,omitempty"`
}

func groupPath(group, rest string) string { return "/v1/groups/" + url.PathEscape(group) + rest }

// Groups lists all groups.
func (c *Client) Groups(ctx context.Context) (Groups, error) {
	return call[Groups](ctx, c, http.MethodGet, "/v1/groups", nil)
}

// DeadLetters returns up to limit of a group's, after the cursor of an earlier page or from the start.
func (c *Client) DeadLetters(ctx context.Context, group, cursor string, limit int) (DeadLetters, error) {
	query := url.Values{"cursor": {cursor}, "limit": {strconv.Itoa(limit)}}
	return call[DeadLetters](ctx, c, http.MethodGet, groupPath(group, "/dead?"+query.Encode()), nil)
}

// Replay gives dead letters back to their group, with all attempts ahead of them.
func (c *Client) Replay(ctx context.Context, group string, which Selection) (Selected, error) {
	return call[Selected](ctx, c, http.MethodPost, groupPath(group, "/replay"), which)
}

// Discard drops dead letters for good.
func (c *Client) Discard(ctx context.Context, group string, which Selection) (Selected, error) {
	return call[Selected](ctx, c, http.MethodPost, groupPath(group, "/discard"), which)
}

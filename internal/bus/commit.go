package bus

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/problem"
)

// commitAndAnswer runs on the intake's goroutine, the only one that stores messages.
func (b *Bus) commitAndAnswer(requests []*request) {
	if len(requests) == 0 {
		return
	}
	b.commit(requests)
	for _, req := range requests {
		b.pending.Release(req.weight)
		close(req.done)
	}
}

// A commit decides about the messages of some requests, in the order of their arrival.
type commit struct {
	*Bus
	roster *roster
	now    time.Time
	// trouble says why the engine takes nothing now.
	trouble error

	due, delayed []*item
	bytes        int64
	firsts       map[dedupe.Hash]*item // the first here with each key
	repeats      []repeat
}

// A repeat has the idempotency key of an earlier message in the same commit, and fails if that does.
type repeat struct{ later, first *item }

// commit is a message's way in: it is admitted or refused, stored for its groups or for later, and broadcast.
func (b *Bus) commit(requests []*request) {
	b.committing.Lock()
	defer b.committing.Unlock()
	c := b.beginCommit()
	c.rationDetached()
	for _, req := range requests {
		c.admitAll(req)
	}
	c.store(c.delayed, b.later.add)
	if stored := c.store(c.due, b.engine.Publish); len(stored) > 0 {
		b.audience.broadcast(stored)
	}
	for _, r := range c.repeats {
		r.later.Err = r.first.Err
	}
	for _, req := range requests {
		c.count(req)
	}
}

func (b *Bus) beginCommit() commit {
	b.commits++
	c := commit{Bus: b, roster: b.roster.Load(), now: clock.Now(), firsts: map[dedupe.Hash]*item{}}
	if c.roster.unsettled == nil {
		c.trouble = troubleOf(b.engine, "")
	}
	return c
}

// rationDetached lets detached groups collect only while a quarter of the room is not yet used, so that they are
// never what stops publishers.
func (c *commit) rationDetached() {
	if len(c.roster.detached) == 0 {
		return
	}
	left, _ := c.room.left(c.roster.config.Bus, forPublishers)
	crowded := c.room.used() > left/3
	for _, m := range c.roster.detached {
		if m.group.sated == crowded {
			continue
		}
		topics := m.topics
		if crowded {
			topics = nil
			slog.Warn("a detached group misses new messages, for lack of room", "group", m.group.name)
		}
		if _, err := c.engine.Declare(m.group.name, topics); err == nil {
			m.group.sated = crowded
		}
	}
}

func (c *commit) admitAll(req *request) {
	left, full := c.room.left(c.roster.config.Bus, req.claim)
	for i := range req.items {
		if it := &req.items[i]; it.Message != nil {
			c.admit(it, req.claim, left, full)
		}
	}
	if req.admitted != nil {
		req.admitted <- req.results()
	}
}

// admit answers a duplicate, refuses a message for which there is no room, or lines it up to be stored.
func (c *commit) admit(it *item, by claim, left int64, full error) {
	if it.keyed && c.answerRepeat(it) {
		return
	}
	route := c.roster.route(it.Topic)
	if it.To != "" {
		route = nil
	}
	delayed := it.Due.After(it.Published) && by == forPublishers
	unrouted := route.isEmpty()
	needsRoom := !unrouted || it.To != "" || it.keyed || delayed
	var err error
	switch {
	case c.roster.unsettled != nil:
		err = c.roster.unsettled
	case c.trouble != nil && !delayed:
		err = c.trouble
	case needsRoom && c.bytes >= left:
		err = full
	case it.keyed && c.keys.Len()+len(c.firsts) >= c.roster.config.Bus.MaxKeys:
		err = fmt.Errorf("the bus remembers its max_keys of %d idempotency keys, until some expire", c.roster.config.Bus.MaxKeys)
	case by != forMoves:
		err = c.charge(route, it.Size())
	}
	if err != nil {
		it.Err = problem.Unavailable(err)
		return
	}
	if it.keyed {
		it.Once = dedupe.NewKey(it.hash, c.now, route.dedupes())
		it.Message.ID = message.IDOf(it.Once)
		c.firsts[it.hash] = it
	}
	it.Result.ID = it.Message.ID
	it.unrouted = unrouted
	c.bytes += int64(it.Size())
	if delayed {
		c.delayed = append(c.delayed, it)
	} else {
		c.due = append(c.due, it)
	}
}

// answerRepeat reports whether a message is a duplicate, and then gives it the id of the first.
func (c *commit) answerRepeat(it *item) bool {
	if first := c.firsts[it.hash]; first != nil {
		it.Result = Result{ID: first.Result.ID, Duplicate: true}
		c.repeats = append(c.repeats, repeat{later: it, first: first})
	} else if key, seen := c.keys.Find(it.hash, c.now); seen {
		it.Result = Result{ID: message.IDOf(key), Duplicate: true}
	}
	return it.Duplicate
}

// A backlog is a group's as it will be after a commit.
type backlog struct {
	commit uint64 // the number of the one that it was looked up for
	count  int
	bytes  int64
	// trouble says why the engine takes nothing for the group.
	trouble error
}

// charge adds a message to its groups' backlogs, unless one of them is full.
func (c *commit) charge(to route, size int) error {
	for _, m := range to {
		if m.backlog.commit != c.commits {
			m.backlog.commit = c.commits
			m.backlog.count, m.backlog.bytes = m.group.owed()
			m.backlog.trouble = troubleOf(c.engine, m.group.name)
		}
		if m.backlog.trouble != nil {
			return m.backlog.trouble
		}
		if !m.detached && m.limit.IsReachedBy(m.backlog.count, m.backlog.bytes) {
			return fmt.Errorf("group %s is at its max_backlog of %s", m.group.name, m.limit)
		}
	}
	for _, m := range to {
		m.backlog.count++
		m.backlog.bytes += int64(size)
	}
	return nil
}

// store returns the messages if they are on disk.
func (*commit) store(items []*item, write func([]*message.Message) error) []*message.Message {
	if len(items) == 0 {
		return nil
	}
	messages := make([]*message.Message, len(items))
	for i, it := range items {
		messages[i] = it.Message
	}
	err := write(messages)
	if err == nil {
		return messages
	}
	refusal := problem.Unconfirmed(err)
	for _, it := range items {
		it.Err = refusal
	}
	return nil
}

func (c *commit) count(req *request) {
	var published, duplicates, unrouted, refused uint64
	for i := range req.items {
		switch it := &req.items[i]; {
		case it.Message == nil: // it was malformed
		case req.claim == forMoves: // it has been counted before
		case it.Err != nil && req.claim != forPublishers: // weir itself tries again
		case it.Err != nil:
			refused++
		case it.Duplicate:
			duplicates++
		case it.unrouted:
			unrouted++
			published++
		default:
			published++
		}
	}
	c.published.Add(published)
	c.duplicates.Add(duplicates)
	c.unrouted.Add(unrouted)
	c.refused.Add(refused)
}

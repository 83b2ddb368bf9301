package stream

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirproxy/weir/internal/clock"
)

const (
	// MaxNews is the most that one record of a feed holds.
	MaxNews = leastPayload - headroom

	pollEvery    = 500 * time.Millisecond
	caughtUpFor  = 2 * time.Second
	writerHeader = "Weir-Writer"
)

// A Feed is a log that all nodes of a shared engine write to and follow. It works from when there is a quorum.
type Feed struct {
	sequence
	news      *nats.Subscription
	announced atomic.Uint64
	wake      chan struct{}
	current   *Term
	done      chan struct{}

	// Began is closed when the feed has first been read to its end.
	Began chan struct{}

	// These are the follower's own.
	created time.Time // which tells the stream from one that has replaced it
	first   uint64    // as of the last poll
	at      uint64
}

// Keep says how much a feed holds. With no Age it is the latest record of each name.
type Keep struct {
	Age   time.Duration
	Bytes int64
}

// News is a record of a feed.
type News struct {
	Name string
	Data []byte
	At   time.Time
	Own  bool // this process has written it
}

// A Follower is told of a feed's records in their order, by one goroutine.
type Follower struct {
	Visit func(News)
	// Missed says that records have been dropped unseen, and stands for all others so far too. It may be nil.
	Missed func()
	// CaughtUp follows each reading that has reached the end. It may be nil.
	CaughtUp func()
}

// Follow returns the feed with this name, and begins to read it. Close it before the engine.
func Follow(e *Engine, name string, keep Keep, follower Follower) (*Feed, error) {
	f := &Feed{wake: make(chan struct{}, 1), done: make(chan struct{}), Began: make(chan struct{})}
	f.current = NewTerm(e.open, errSilent)
	f.sequence = e.Until(f.current.Lasts).sequence(logKind, name)
	f.config.MaxAge, f.config.MaxBytes = keep.Age, keep.Bytes
	if keep.Age == 0 {
		f.config.MaxMsgsPerSubject = 1
	}
	var err error
	f.news, err = e.conn.Subscribe(e.shared.namespace+".news."+name, func(msg *nats.Msg) {
		seq, _ := strconv.ParseUint(string(msg.Data), 10, 64) // anything else is no news
		f.announced.Store(max(seq, f.announced.Load()))
		clock.Nudge(f.wake)
	})
	if err != nil {
		return nil, err
	}
	go f.follow(follower)
	return f, nil
}

// Append adds a record, and tells the other nodes. It may be there twice, and after an error it may be there too.
func (f *Feed) Append(name string, record []byte) error {
	msg := &nats.Msg{Subject: f.prefix + Word(name), Data: record, Header: nats.Header{writerHeader: {f.engine.Process()}}}
	return insist(f.engine.calls(), firstTry, sharedTimeout, func(ctx context.Context) error {
		stored, err := f.engine.js.PublishMsg(ctx, msg)
		if err == nil { // those who miss this find the record when they next poll
			_ = f.engine.conn.Publish(f.news.Subject, strconv.AppendUint(nil, stored.Sequence, 10))
		}
		return err
	})
}

// IsCurrent reports whether the feed has lately been read to its end.
func (f *Feed) IsCurrent() bool { return f.current.Holds() }

func (f *Feed) follow(follower Follower) {
	defer close(f.done)
	began, complaints := sync.OnceFunc(func() { close(f.Began) }), new(logger)
	for polled, wait := (time.Time{}), time.Duration(0); clock.Sleep(f.current.Lasts, wait, f.wake); {
		var err error
		start, through := time.Now(), f.announced.Swap(0)
		isPoll := start.Sub(polled) >= pollEvery || !f.IsCurrent()
		if isPoll {
			through, err = f.poll(follower)
		}
		if err == nil {
			err = f.read(follower, through)
		}
		if errors.As(err, new(*jetstream.APIError)) && !hasCode(err, errUnavailable, errNoPeers) {
			complaints.log(slog.LevelWarn, "", "cannot follow "+f.config.Name+": "+err.Error())
		}
		if err != nil {
			polled, wait = time.Time{}, 2*retryEvery
			continue
		}
		if follower.CaughtUp != nil {
			follower.CaughtUp()
		}
		if isPoll {
			polled = start
			f.current.Extend(start.Add(caughtUpFor))
			began()
		}
		wait = time.Until(polled.Add(pollEvery))
	}
}

// poll returns the sequence number of the last record.
func (f *Feed) poll(follower Follower) (last uint64, err error) {
	if err := f.engine.shared.vet(); err != nil {
		return 0, err
	}
	if err := f.engine.ask(f.declare); err != nil {
		return 0, err
	}
	info := f.stream.CachedInfo()
	if !isFromLeader(info) {
		return 0, errBehind
	}
	if !f.created.IsZero() && !f.created.Equal(info.Created) {
		f.miss(follower, 0)
	}
	f.created, f.first = info.Created, info.State.FirstSeq
	return info.State.LastSeq, nil
}

func (f *Feed) read(follower Follower, through uint64) error {
	for r, err := range f.Read(f.at, through, ">").All() {
		if err != nil {
			return err
		}
		if r.Seq != f.at+1 && follower.Missed != nil {
			f.miss(follower, through)
			return nil
		}
		follower.Visit(News{r.name(), r.Data, r.at, r.writer == f.engine.Process()})
		f.at = r.Seq
	}
	switch {
	case f.at >= through:
	case f.first > through:
		f.miss(follower, through)
	default:
		return errBehind
	}
	return nil
}

func (f *Feed) miss(follower Follower, through uint64) {
	f.at = through
	if follower.Missed != nil {
		follower.Missed()
	}
}

// Close stops the following, and waits for the follower.
func (f *Feed) Close() {
	_ = f.news.Unsubscribe() // which fails only if the connection is closed
	f.current.End(errors.New("weir is stopping"))
	<-f.done
}

package cache

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/clock"
)

const (
	// followEvery is how soon other caches' purges reach this one's memory.
	followEvery = 50 * time.Millisecond
	probeEvery  = 250 * time.Millisecond
)

// A shard is one of a tier's. One failure takes it out of use, until its log has been read again.
type shard[V any] struct {
	Shard
	*Tier[V]
	log     *journal
	failure atomic.Pointer[error] // nil while it is in use
	outbox  outbox[V]
}

var errDown = errors.New("the shard has not answered yet")

func (s *shard[V]) isDown() bool { return s.failure.Load() != nil }

func (s *shard[V]) err() error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// call makes some calls within the timeout.
func (s *shard[V]) call(calls func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), s.config.Timeout)
	defer cancel()
	err := calls(ctx)
	if err != nil {
		s.setFailure(err)
	}
	return err
}

func (s *shard[V]) get(keys []string, latest bool) (values [][]byte, err error) {
	err = s.call(func(ctx context.Context) (err error) {
		values, err = s.Get(ctx, keys, latest)
		return err
	})
	return values, err
}

func (s *shard[V]) setFailure(err error) {
	var now *error
	if err != nil {
		now = &err
		s.errors.Add(1)
	}
	was := s.failure.Swap(now)
	first := was != nil && errors.Is(*was, errDown)
	if changed := (was == nil) != (err == nil); changed != first && s.life.Err() == nil && s.config.Report != nil {
		s.config.Report(s.Name(), err)
	}
}

// follow keeps up with the shard's log, which is also how a shard is probed.
func (s *shard[V]) follow(tried func()) {
	for s.life.Err() == nil {
		err := s.settle(true)
		if err == nil || errors.Is(err, errRestless) {
			s.setFailure(err)
		}
		tried()
		if !s.isDown() {
			clock.Sleep(s.life, followEvery, s.log.wake)
		}
		if s.isDown() {
			clock.Sleep(s.life, probeEvery, nil)
		}
	}
}

package cache

import (
	"context"
	"errors"
	"strconv"
	"time"
)

// The keys of a log are its epoch, its records, and a hint of how many those are. A record is appended
// by adding the next key, so a log has no holes but those that the store has evicted.
func (s *shard[V]) epochKey() string { return s.prefix + "{purges}" }

func (s *shard[V]) hintKey(epoch int64) string {
	return s.epochKey() + ":" + strconv.FormatInt(epoch, 10)
}

func (s *shard[V]) recordKey(epoch, n int64) string {
	return s.hintKey(epoch) + ":" + strconv.FormatInt(n, 10)
}

func number(stored []byte) int64 {
	n, _ := strconv.ParseInt(string(stored), 10, 64) // anything else counts as absent
	return n
}

func numbered(key string, n int64) []Item {
	return []Item{{Key: key, Value: strconv.AppendInt(nil, n, 10)}}
}

// pulse returns the keys that tell whether the log has moved on, and the test of their values.
func (s *shard[V]) pulse() (keys []string, unmoved func(values [][]byte) bool) {
	epoch, at := s.log.position()
	return []string{s.epochKey(), s.hintKey(epoch), s.recordKey(epoch, at+1)}, func(values [][]byte) bool {
		return number(values[0]) == epoch && number(values[1]) <= at && values[2] == nil
	}
}

var errRestless = errors.New("the log of purges cannot be written")

// keepUp applies the records that are new. Those who queue for it share the work.
func (s *shard[V]) keepUp() error {
	j, arrived := s.log, s.log.arrivals.Load()
	j.syncing.Lock()
	defer j.syncing.Unlock()
	if s.isDown() || j.arrivals.Load() >= arrived+2 { // the first may have read before this call began
		return s.err()
	}
	return s.sync(0)
}

// settle is keepUp, and also appends the purges so far. Only a probe tries a shard that is out of use, so
// no one queues behind one that hangs.
func (s *shard[V]) settle(probe bool) error {
	upTo := s.cache.Now()
	s.log.syncing.Lock()
	defer s.log.syncing.Unlock()
	if s.isDown() && !probe {
		return s.err()
	}
	return s.sync(upTo)
}

func (s *shard[V]) sync(upTo Stamp) error {
	for setbacks := 0; setbacks < 100; {
		switch sound, err := s.catchUp(); {
		case err != nil:
			return err
		case !sound:
			if err := s.startOver(setbacks >= 10); err != nil {
				return err
			}
			setbacks += 10
			continue
		}
		owed, appended, err := s.pay(upTo)
		if !owed || err != nil {
			return err
		}
		if !appended {
			setbacks++
		}
	}
	return errRestless
}

// catchUp reads the log to its end, and reports whether it can be trusted.
func (s *shard[V]) catchUp() (sound bool, err error) {
	j := s.log
	for ahead := int64(2); ; ahead = min(8*ahead, 256) {
		epoch, at := j.position()
		keys := []string{s.epochKey(), s.hintKey(epoch)}
		for n := range ahead + 1 {
			keys = append(keys, s.recordKey(epoch, at+n))
		}
		values, err := s.get(keys, true)
		if err != nil {
			return false, err
		}
		found, hint := number(values[0]), number(values[1])
		last, _ := decodeRecord(values[2]) // the one that has been applied
		next := values[3:]
		switch {
		case found != epoch && j.joined && s.finish(epoch, hint, next): // the old log has more
		case found == 0 || found < epoch:
			return false, nil
		case found > epoch:
			j.leave()
			j.skipTo(found, 0)
		case last.id != j.lastID && j.lastID != 0 && (last.id != 0 || hint <= at): // it has gone back
			return false, nil
		case at < hint-maxRecords:
			s.miss(epoch, hint-maxRecords)
		case !s.apply(epoch, hint, next):
			if _, at = j.position(); at > 0 && hint == 0 { // evicted, and a newcomer could not find the end
				err = s.call(func(ctx context.Context) error { return s.Set(ctx, numbered(s.hintKey(epoch), at)) })
			}
			return j.arrive(), err
		}
	}
}

// apply takes in the next records, and reports whether more may follow.
func (s *shard[V]) apply(epoch, hint int64, stored [][]byte) (more bool) {
	j := s.log
	for _, value := range stored {
		_, at := j.position()
		r, ok := decodeRecord(value)
		switch {
		case value == nil && at >= hint:
			return false
		case !ok:
			s.miss(epoch, at+1)
			continue
		case j.expect(r):
			for _, p := range r.purges() {
				s.cache.PurgeHere(p)
			}
		}
		j.advance(r.id)
	}
	return true
}

// finish is apply for a log that has been replaced, whose last purges the memory still needs. A record of
// this cache's own pays no debt there.
func (s *shard[V]) finish(epoch, hint int64, stored [][]byte) (more bool) {
	s.log.mu.Lock()
	s.log.paying = record{}
	s.log.mu.Unlock()
	return s.apply(epoch, hint, stored)
}

// miss skips records that are gone. If they are news, they may have been about anything in memory.
func (s *shard[V]) miss(epoch, upTo int64) {
	if s.log.joined {
		s.cache.PurgeHere(Purge{Prefixes: []string{""}})
	}
	s.log.leave()
	s.log.skipTo(epoch, upTo)
}

func (j *journal) leave() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.joined = false
}

// arrive notes that the log has been read to its end, and reports whether all that it should have is there.
func (j *journal) arrive() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.arrivals.Add(1)
	j.joined = !j.mark.Behind && j.at >= j.mark.Record
	return j.joined
}

// startOver begins a new epoch, which empties the shard for every cache. Of several that find no log,
// one wins, and may have purges in it by now: the others replace it only if they have found fault again.
func (s *shard[V]) startOver(again bool) error {
	j := s.log
	j.leave()
	j.mu.Lock()
	was := j.mark
	j.mark.Behind = false // first, so that a purge that is missed from now on is not forgotten
	j.mu.Unlock()
	epoch := numbered(s.epochKey(), max(time.Now().UnixMicro(), was.Epoch+1))
	err := s.call(func(ctx context.Context) error {
		if added, err := s.Add(ctx, epoch); err != nil || added[0] || !again && !was.Behind {
			return err
		}
		return s.Set(ctx, epoch)
	})
	if err != nil && was.Behind {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.mark.Behind = true
	}
	return err
}

// pay tries to append a record of what this cache owes. The debts last until it is read back.
func (s *shard[V]) pay(upTo Stamp) (owed, appended bool, err error) {
	j := s.log
	j.mu.Lock()
	if len(j.owed) > 0 && j.owed[0].before < upTo && j.paying.id == 0 {
		j.paying = recordOf(j.owed)
	}
	r, epoch, n := j.paying, j.mark.Epoch, j.at+1
	j.mu.Unlock()
	if r.id == 0 || r.debts[0].before >= upTo {
		return false, false, nil
	}
	err = s.call(func(ctx context.Context) error {
		added, err := s.Add(ctx, []Item{{Key: s.recordKey(epoch, n), Value: r.encode()}})
		appended = err == nil && added[0]
		if appended {
			err = s.Set(ctx, numbered(s.hintKey(epoch), n))
		}
		if appended && err == nil && n > maxRecords {
			err = s.Delete(ctx, []string{s.recordKey(epoch, n-maxRecords)})
		}
		return err
	})
	return true, appended, err
}

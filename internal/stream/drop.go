package stream

import (
	"context"
	"errors"
	"math"

	"github.com/nats-io/nats.go/jetstream"
)

// Trim drops all records up to a sequence number. It is the cheapest way to drop any.
func (j *Journal) Trim(through uint64) (err error) {
	for done := false; !done && err == nil; {
		err = j.drop(">", func(ctx context.Context) error {
			first := min(j.first, through+1)
			n, err := j.roomToDrop(int(through + 1 - first))
			done = first+uint64(n) > through
			if err != nil {
				return err
			}
			return j.stream.Purge(ctx, jetstream.WithPurgeSequence(first+uint64(n)))
		})
	}
	return err
}

// spareSubjects is how many empty ones are never worth a compaction.
const spareSubjects = 8

// Compact forgets the subjects of a [Latest] journal whose record is empty, once they outnumber the most that can be
// in use. Each may keep a file of its own. Dropping such a record alone would let a crash bring back the one that it
// has replaced, so the others are written again and all before them goes. Nothing may be appended meanwhile.
func (j *Journal) Compact(inUse int) error {
	if len(j.Subjects()) <= 2*inUse+spareSubjects {
		return nil
	}
	last := j.Last()
	var kept []Record
	for r, err := range j.Read(0, last, ">").All() {
		if err != nil {
			return err
		}
		if len(r.Data) > 0 {
			kept = append(kept, r)
		}
	}
	if err := j.Append(kept...); err != nil {
		return err
	}
	return j.Trim(last)
}

// Shift drops records that are the oldest of their subject, if there are any.
func (j *Journal) Shift(oldest []Record) error {
	if len(oldest) == 0 {
		return nil
	}
	last := oldest[len(oldest)-1]
	return j.shift(last.Subject, len(oldest), last.end())
}

// Clear drops a subject's records.
func (j *Journal) Clear(subject string) error { return j.shift(subject, math.MaxInt, j.Last()) }

// shift drops a subject's first n records, which are those up to a sequence number.
func (j *Journal) shift(subject string, n int, through uint64) (err error) {
	if j.engine.shared != nil { // where the order may arrive late, and a count would then take newer records
		return j.drop(subject, func(ctx context.Context) error {
			return j.stream.Purge(ctx, jetstream.WithPurgeSubject(j.root+"*."+subject), jetstream.WithPurgeSequence(through+1))
		})
	}
	for n > 0 && err == nil {
		err = j.drop(subject, func(ctx context.Context) error {
			count := j.Count(subject)
			some, err := j.roomToDrop(min(n, count))
			n = min(n, count) - some
			if err != nil {
				return err
			}
			// With a sequence number in place of a count, the server would read every block that has the subject.
			return j.stream.Purge(ctx, jetstream.WithPurgeSubject(j.prefix+subject), jetstream.WithPurgeKeep(uint64(count-some)))
		})
	}
	return err
}

// Delete drops one record.
func (j *Journal) Delete(r Record) error {
	j.counting.Lock()
	delete(j.lasts, r.Subject)
	j.counting.Unlock()
	return j.drop(r.Subject, func(ctx context.Context) (err error) {
		for seq := r.Seq; seq <= r.end() && err == nil; seq++ {
			if err = j.stream.DeleteMsg(ctx, seq); errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) && j.engine.shared != nil {
				if _, lookErr := j.stream.GetMsg(ctx, seq); errors.Is(lookErr, jetstream.ErrMsgNotFound) { // after an earlier try
					err = nil
				}
			}
		}
		return err
	})
}

func (j *Journal) drop(subject string, do func(context.Context) error) error {
	return j.change(0, func(ctx context.Context) error {
		if err := do(ctx); err != nil {
			return err
		}
		_, err := j.recount(ctx, subject)
		return errors.Join(err, j.folder.sync())
	})
}

const (
	tombstoneSize = 30
	// ampleRoom is more than another program can take in the time of one change.
	ampleRoom = 256 << 20
)

// roomToDrop returns how many of n records can be dropped in one step. The server writes a tombstone for each,
// and deadlocks for good if the disk fills part of the way through those (nats-server 2.15.3, flushPendingMsgs
// under the store's lock). So their room is taken first.
func (j *Journal) roomToDrop(n int) (int, error) {
	if j.engine.shared != nil {
		return n, nil
	}
	free := j.engine.host.free()
	n = int(min(int64(n), max(free, leastRoom)/4/tombstoneSize))
	if free >= ampleRoom || n == 0 {
		return n, nil
	}
	return n, j.folder.reserve(int64(n) * tombstoneSize)
}

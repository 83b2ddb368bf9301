package stream

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// A consumer of a shared stream costs a vote, which pays from about this many records.
	fewRecords = 4
	// After one has failed, this many are read without.
	manyRecords    = 200
	replicaTimeout = time.Second
)

// nextShared is Next on a shared engine. A consumer may be on any replica, which may be behind: it may have records
// that are dropped, and lack the latest. So the leader is asked for the first records and for the end, and a
// consumer only speeds up what lies between.
func (r *Reader) nextShared() (records []Record, err error) {
	if r.consumer != "" {
		err = within(r.engine.calls(), replicaTimeout, func(ctx context.Context) (err error) {
			records, err = r.pull(ctx)
			return err
		})
		if len(records) > 0 {
			return records, nil
		}
		r.Close()
		if r.after >= r.through {
			return nil, nil
		}
		r.singly = fewRecords
		if err != nil {
			r.singly = manyRecords
		}
	}
	next, err := r.askLeader()
	if err != nil {
		return nil, err
	} else if next.Seq == 0 {
		r.after = r.through
		return nil, nil
	}
	records = r.pass(nil, next)
	// Where a record replaces another, a replica's are not worth having.
	r.singly--
	if r.singly <= 0 && r.after+fewRecords < r.through && r.config.MaxMsgsPerSubject == 0 {
		if within(r.engine.calls(), replicaTimeout/2, r.open) != nil {
			r.singly = manyRecords
		}
	}
	return records, nil
}

// heardWithin is less than it takes to elect a leader, and more than an external server's time between heartbeats.
const heardWithin = 1400 * time.Millisecond

func isHeard(offline bool, silent time.Duration) bool {
	return !offline && silent > 0 && silent < heardWithin
}

// isFromLeader reports whether a stream has been described by a leader who still has a quorum. One who is cut off goes
// on answering for some seconds, and a stream without any is described by a replica.
func isFromLeader(info *jetstream.StreamInfo) bool {
	if info.Cluster == nil || info.Config.Replicas <= 1 {
		return true
	}
	heard := 1
	for _, peer := range info.Cluster.Replicas {
		if isHeard(peer.Offline, peer.Active) {
			heard++
		}
	}
	return info.Cluster.Leader != "" && heard > info.Config.Replicas/2
}

// askLeader returns the next record with any of the subjects, or the zero one.
func (r *Reader) askLeader() (next Record, err error) {
	for _, filter := range r.subjects {
		found, err := r.lookUp(func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
			known := r.has(r.after, filter)
			msg, err := r.stream.GetMsg(ctx, r.after+1, jetstream.WithGetMsgSubject(filter))
			if known && errors.Is(err, jetstream.ErrMsgNotFound) {
				return nil, errBehind
			}
			return msg, err
		})
		if err != nil {
			return Record{}, err
		}
		if next.Seq == 0 || found.Seq != 0 && found.Seq < next.Seq {
			next = found
		}
		if next.Seq == r.after+1 {
			break
		}
	}
	return next, nil
}

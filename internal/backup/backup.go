// Package backup copies all that a node stores to a file, and from one into any node, while both run.
//
// The file holds messages, jobs and the rest as items that name no place in a journal, so it fits every engine. The
// package that owns a thing emits its items and restores them; this one puts them in order, in blocks.
package backup

import (
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/control"
	"github.com/weirproxy/weir/internal/filter"
	"github.com/weirproxy/weir/internal/jobs"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/problem"
)

// A Site is what a node stores beside the bus and the jobs, which it may run for only a time.
type Site struct {
	// Folder is where a file waits between being checked and being restored.
	Folder   string
	Switches *control.Switches
	Filters  *filter.Set

	busy sync.Mutex // one backup or restore at a time
}

// turnWithin is long enough for a backup or restore to end whose caller has just left.
const turnWithin = 5 * time.Second

func (s *Site) takeTurn() error {
	for end := time.Now().Add(turnWithin); !s.busy.TryLock(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			return problem.Conflict("another backup or restore is under way; try again when it has ended")
		}
	}
	return nil
}

// BackUp returns a file that is made as it is read, and must be closed. It ends in io.EOF only if it is whole.
func (s *Site) BackUp(b *bus.Bus, j *jobs.Jobs) (io.ReadCloser, error) {
	if err := s.takeTurn(); err != nil {
		return nil, err
	}
	out, in := io.Pipe()
	file := &making{PipeReader: out}
	file.maker.Go(func() {
		defer s.busy.Unlock()
		err := s.write(in, b, j)
		if err != nil && !errors.Is(err, io.ErrClosedPipe) {
			slog.Error("a backup has failed", "error", err)
		}
		in.CloseWithError(err)
	})
	return file, nil
}

type making struct {
	*io.PipeReader
	maker sync.WaitGroup
}

func (m *making) Close() error {
	defer m.maker.Wait()
	return m.PipeReader.Close()
}

// write is the life of a backup. Its order is that of a restore too, during which consumers may be at work: what says how
// a message is to be treated comes before it, a backlog before what is due later, and a schedule after its jobs.
func (s *Site) write(out io.Writer, b *bus.Bus, j *jobs.Jobs) error {
	h := header{ID: message.NewID(), Created: time.Now().UTC().Truncate(time.Millisecond), WithoutBacklogs: !b.StoresBacklogs()}
	w, err := newWriter(out, h)
	if err != nil {
		return err
	}
	messages := b.Snapshot()
	defer messages.Close()
	work := j.Snapshot()
	part := func(k kind, export func(emit func([]byte) error) error) {
		if err == nil {
			err = export(func(item []byte) error { return w.add(k, item) })
		}
	}
	part(groups, messages.Groups)
	part(queues, work.Queues)
	part(dead, messages.Dead)
	part(attempts, messages.Attempts)
	part(keys, messages.Keys)
	part(acked, messages.Acked)
	part(backlog, messages.Backlog)
	part(delayed, messages.Delayed)
	if err == nil {
		err = work.Jobs(func(item []byte, ended bool) error {
			if ended {
				return w.add(endedJobs, item)
			}
			return w.add(openJobs, item)
		})
	}
	part(schedules, work.Schedules)
	part(switches, s.Switches.Export)
	part(additions, s.Filters.Export)
	if stopped := messages.Err(); stopped != nil {
		err = stopped
	}
	if err = w.end(err); err == nil {
		slog.Info("backed up", "id", h.ID)
	}
	return err
}

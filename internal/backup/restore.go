package backup

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/jobs"
	"github.com/weirproxy/weir/internal/problem"
)

// A restore is one call's.
type restore struct {
	*Site
	bus      *bus.Bus
	jobs     *jobs.Jobs
	caller   exchange.Client
	progress *progress
	result   client.Restored
}

// Restore adds a file to what the node stores. It keeps the file aside until all of it is checked, and then stores it block
// by block for as long as the caller stays.
func (s *Site) Restore(b *bus.Bus, j *jobs.Jobs, caller exchange.Client, in io.Reader, merge bool) (client.Restored, error) {
	if err := s.takeTurn(); err != nil {
		return client.Restored{}, err
	}
	defer s.busy.Unlock()
	kept, err := newSpool(s.Folder)
	if err != nil {
		return client.Restored{}, problem.New(http.StatusInsufficientStorage, "cannot keep the backup while it is checked: %v", err)
	}
	defer kept.Close()
	file, err := newReader(io.TeeReader(in, kept))
	if err != nil {
		return client.Restored{}, err
	}
	r := &restore{Site: s, bus: b, jobs: j, caller: caller}
	if err = r.admit(file.Backup, merge); err == nil {
		err = r.survey(file, kept)
	}
	if err == nil {
		err = r.storeAll(io.NewSectionReader(kept.File, 0, file.offset))
	}
	return r.result, err
}

// admit decides where the restore begins, if the node is to take it.
func (r *restore) admit(b client.Backup, merge bool) (err error) {
	if r.progress, err = loadProgress(r.bus.Store(), b.ID); err != nil {
		return problem.New(http.StatusServiceUnavailable, "cannot read which backups have been restored: %v", err)
	}
	if merge || r.progress.isInterrupted() {
		return nil
	}
	status := r.bus.Status()
	held := status.Delayed
	for _, g := range status.Groups {
		held += g.Dead
		if !b.WithoutBacklogs || r.bus.StoresBacklogs() { // else they are the backup's own, in its broker
			held += g.Backlog
		}
	}
	switch {
	case held == 0:
		r.progress.mark = mark{}
		return nil
	case r.progress.Done:
		return problem.Conflict("this backup has been restored here already, and the node holds messages (%d); --merge would add nothing more", held)
	}
	return problem.Conflict("the node holds messages already (%d, with those that are delayed or dead); to add the backup's to them, use --merge, or ?merge=true", held)
}

// survey reads the rest of a file, and returns an error unless it is whole and fits.
func (r *restore) survey(file *reader, kept *spool) error {
	var need int64
	var open int
	room, _ := r.bus.Room()
	err := file.each(func(n int, b block) error {
		if n >= r.progress.Blocks {
			bytes, more := r.cost(b)
			need, open = need+bytes, open+more
		}
		if left, why := r.bus.Room(); kept.err == nil && left <= need { // which the spool makes less
			room, kept.err = left, why
		}
		return nil
	})
	r.result.Backup = file.Backup
	if err != nil {
		return err
	}
	if kept.err != nil {
		if need < room {
			return problem.New(http.StatusInsufficientStorage, "nothing is restored: cannot keep the backup while it is checked: %v", kept.err)
		}
		return problem.New(http.StatusInsufficientStorage, "nothing is restored: the backup needs %s, and there is room for %s; raise bus.max_disk, or free the disk",
			config.Size(need), config.Size(max(room, 0)))
	}
	if err := r.jobs.CheckRoom(open); err != nil {
		return problem.New(http.StatusInsufficientStorage, "nothing is restored: %v", err)
	}
	return nil
}

// cost returns about how many bytes of max_disk a block takes, and how many open jobs it adds.
func (r *restore) cost(b block) (bytes int64, open int) {
	const ofRecord, ofItem = 120, 4
	for _, item := range b.items {
		switch {
		case b.kind == dead, b.kind == delayed:
			bytes += int64(len(item) + ofRecord)
		case b.kind == backlog && r.bus.StoresBacklogs():
			bytes += int64(len(item) + ofItem)
		case (b.kind == openJobs || b.kind == endedJobs) && !r.jobs.Knows(item):
			bytes += int64(len(item) + ofItem)
			if b.kind == openJobs {
				open++
			}
		}
	}
	return bytes, open
}

func (r *restore) storeAll(in io.Reader) error {
	defer r.bus.HoldDelayed(false)
	var stored client.Holdings
	file, err := newReader(in)
	if err == nil {
		err = r.progress.save(r.progress.mark) // so that what follows does not make the node refuse the rest
	}
	if err == nil {
		err = file.each(func(n int, b block) error {
			err := r.step(n, b)
			if err == nil {
				b.countIn(&stored)
			}
			return err
		})
	}
	if err == nil {
		err = r.finish()
	}
	if err != nil {
		slog.Warn("a restore has stopped", "id", r.result.ID, "error", err)
		return problem.New(statusOf(err), "the restore has stopped after %s: %v; run it again to go on from there", howFar(stored, r.result.Holdings), err)
	}
	slog.Info("restored", "id", r.result.ID, "messages", stored.Messages, "jobs", stored.OpenJobs+stored.EndedJobs)
	return nil
}

func (r *restore) step(n int, b block) error {
	if r.caller.Gone() {
		return exchange.ErrClientGone
	}
	if n < r.progress.Blocks {
		b.countIn(&r.result.Earlier)
		if !r.progress.Done && (b.kind == groups || b.kind == queues) { // one may have been deleted since
			return r.store(b)
		}
		return nil
	}
	if need, _ := r.cost(b); need > 0 {
		if left, why := r.bus.Room(); left <= 0 {
			return problem.New(http.StatusInsufficientStorage, "%v", why)
		}
	}
	if err := r.store(b); err != nil {
		return err
	}
	return r.progress.save(mark{Blocks: n + 1})
}

func (r *restore) store(b block) error {
	r.bus.HoldDelayed(b.kind == delayed)
	return map[kind]func([][]byte) error{
		groups: r.bus.RestoreGroups, dead: r.bus.RestoreDead, attempts: r.bus.RestoreAttempts, keys: r.bus.RestoreKeys, acked: r.bus.RestoreAcked,
		backlog: r.bus.RestoreBacklog, delayed: r.bus.RestoreDelayed,
		queues: r.jobs.RestoreQueues, endedJobs: r.storeJobs, openJobs: r.storeJobs, schedules: r.jobs.RestoreSchedules,
		switches: r.Switches.Import, additions: r.Filters.Import,
	}[b.kind](b.items)
}

func (r *restore) storeJobs(items [][]byte) error {
	known, err := r.jobs.RestoreJobs(items)
	r.result.KnownJobs += known
	return err
}

// finish leaves the restore interrupted for a caller who will not hear of its end, and so may well run it again.
func (r *restore) finish() error {
	for _, g := range r.bus.Groups().Groups {
		if g.Detached != "" {
			r.result.Detached = append(r.result.Detached, "group "+g.Name)
		}
	}
	for _, q := range r.jobs.Queues().Queues {
		if q.Detached != "" {
			r.result.Detached = append(r.result.Detached, "queue "+q.Name)
		}
	}
	if r.caller.Gone() {
		return exchange.ErrClientGone
	}
	return r.progress.save(mark{Blocks: r.progress.Blocks, Done: true})
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return refusal.Status
	}
	return http.StatusServiceUnavailable
}

func howFar(stored, all client.Holdings) string {
	messages := func(h client.Holdings) int { return h.Messages + h.Delayed + h.DeadLetters }
	return fmt.Sprintf("%d of %d messages and %d of %d jobs", messages(stored), messages(all), stored.OpenJobs+stored.EndedJobs, all.OpenJobs+all.EndedJobs)
}

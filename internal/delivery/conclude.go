package delivery

import (
	"time"

	"github.com/weirproxy/weir/internal/clock"
)

// A settlement is what remains to be done for some ended attempts, without the lock.
type settlement[T any] struct {
	finished, postponed, untried []*Task[T]
	doomed                       bool
}

// conclude tells the source what has become of some tasks.
func (d *Dispatcher[T]) conclude(ended *settlement[T]) error {
	if ended.doomed {
		d.bury()
	}
	if len(ended.postponed) > 0 {
		d.postpone(ended.postponed)
	}
	if len(ended.finished) > 0 {
		return d.finish(ended.finished)
	}
	return nil
}

func (d *Dispatcher[T]) finish(tasks []*Task[T]) error {
	err := d.source.Finish(tasks)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.counts.Finished += uint64(len(tasks))
	d.release(tasks)
	return err
}

func (d *Dispatcher[T]) postpone(tasks []*Task[T]) {
	err := d.source.Postpone(tasks)
	d.mu.Lock()
	defer d.mu.Unlock()
	if err == nil {
		d.release(tasks)
		return
	}
	for _, t := range tasks {
		d.sleep(t)
	}
}

// Reject fails tasks that the source has not given up by Next. It reports whether there is room for more, which
// there is not while many wait for the source to take them.
func (d *Dispatcher[T]) Reject(tasks []*Task[T]) (room bool) {
	d.mu.Lock()
	for _, t := range tasks {
		t.Key, t.Error = "", brief(t.Error) // it holds no key
		d.held.Add(1, t.Size)
	}
	d.doomed = append(d.doomed, tasks...)
	d.mu.Unlock()
	if len(tasks) > 0 {
		d.bury()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.doomed) == 0 || !d.held.Reaches(Load{maxHeld.Count / 2, maxHeld.Bytes / 2})
}

// bury hands the doomed tasks to the source, or has that tried again soon.
func (d *Dispatcher[T]) bury() {
	d.mu.Lock()
	tasks := d.doomed
	d.doomed = nil
	d.mu.Unlock()
	if len(tasks) == 0 {
		return
	}
	err := d.source.Fail(tasks)
	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil {
		d.doomed = append(tasks, d.doomed...)
		d.ringAt(clock.Now().Add(time.Second))
		return
	}
	d.counts.Failed += uint64(len(tasks))
	d.release(tasks)
}

// release lets go of tasks that have ended here, and lets the next in each one's line go ahead.
func (d *Dispatcher[T]) release(tasks []*Task[T]) {
	wake := d.held.Reaches(maxHeld)
	for _, t := range tasks {
		d.held.Add(-1, t.Size)
		if t.Key == "" {
			continue
		}
		if line := d.lines[t.Key]; len(line) == 0 {
			delete(d.lines, t.Key)
		} else {
			d.lineUp(line[0])
			line[0] = nil
			d.lines[t.Key] = line[1:]
			wake = true
		}
	}
	if wake {
		d.Wake()
	}
}

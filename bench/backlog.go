package main

import (
	"context"
	"fmt"
	"syscall"
	"time"
)

const (
	backlogTargetMB = 300
	restartTarget   = 10 * time.Second
	shrunkFolder    = 32e6 // In bytes. The file that the engine is writing to stays.

	backlogNote = "Peak memory is that of the process since it last started. A restart's time includes its stop."
)

// A stage is one step in the life of a backlog, as it stood at its end.
type stage struct {
	name      string
	took      time.Duration
	limit     time.Duration // What it should take at most, if it is not 0.
	perSecond string
	peakMB    float64 // The most that the process has had resident.
	folder    float64 // In bytes.
}

// backlog has one round, since its targets are limits and not comparisons.
func backlog(ctx context.Context, c contest) (string, error) {
	all, err := takeTurns(ctx, c, func(ctx context.Context, e entrant) ([]stage, error) {
		return withBus(ctx, c, e, liveWithBacklog)
	})
	if err != nil {
		return "", err
	}
	t := table{{"server", "stage", "time", "messages/s", "peak memory", "data folder", "target"}}
	for i, e := range c.entrants {
		for _, s := range all[i][0] {
			target := verdict(fmt.Sprint(backlogTargetMB, " MB"), s.peakMB < backlogTargetMB)
			if s.limit > 0 {
				target += ", " + verdict(s.limit.String(), s.took < s.limit)
			}
			t.add(e.String(), s.name, seconds(s.took), s.perSecond,
				megabytes(s.peakMB), megabytes(s.folder/1e6), target)
		}
	}
	return fmt.Sprintf("%d messages:\n\n%s", c.scenario.messages, t), nil
}

// liveWithBacklog kills the server straight after the fill, when it has the most to recover.
func liveWithBacklog(ctx context.Context, b bus) ([]stage, error) {
	var stages []stage
	move := func(timed func(bus, context.Context, int) (sample, error)) func(*stage) error {
		return func(s *stage) error {
			got, err := timed(b, ctx, b.messages)
			s.perSecond = thousands(got.perSecond)
			return err
		}
	}
	restart := func(signal syscall.Signal) func(*stage) error {
		return func(s *stage) error {
			s.limit = restartTarget
			return b.restartWithBacklog(ctx, signal)
		}
	}
	for _, step := range []struct {
		name string
		do   func(*stage) error
	}{
		{"fill", move(bus.timedFill)},
		{"SIGKILL to ready", restart(syscall.SIGKILL)},
		{"SIGTERM to ready", restart(syscall.SIGTERM)},
		{"drain", move(bus.timedDrain)},
		{"shrink", func(*stage) error { return b.awaitShrinking(ctx) }},
	} {
		s, start := stage{name: step.name}, time.Now()
		err := step.do(&s)
		s.took = time.Since(start)
		if err == nil {
			s.peakMB, err = b.peakMB()
		}
		if err == nil {
			s.folder, err = sizeOfFiles(b.dataDir())
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.name, err)
		}
		stages = append(stages, s)
	}
	return stages, nil
}

// restartWithBacklog returns once the server is ready again and reports its whole backlog.
func (b *bus) restartWithBacklog(ctx context.Context, signal syscall.Signal) error {
	if err := b.restart(ctx, signal); err != nil {
		return err
	}
	n, err := b.backlog(0)
	if err == nil && n != b.messages {
		return fmt.Errorf("the backlog is %d, want %d", n, b.messages)
	}
	return err
}

// awaitShrinking gives the data folder time to shrink. The table shows whether it did.
func (b bus) awaitShrinking(ctx context.Context) error {
	_, err := eventually(ctx, func() (bool, error) {
		now, err := sizeOfFiles(b.dataDir())
		return now <= shrunkFolder, err
	})
	return err
}

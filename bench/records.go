package main

import (
	"context"
	"fmt"
	"net/url"
	"syscall"
	"time"

	"github.com/tidwall/gjson"
)

const (
	pageSize = 100
	lookups  = 500 // Of each kind.
)

// A lookup is one kind of reading. Its request may differ by turn.
type lookup struct {
	name    string
	request func(turn int) call
}

// records has one round, since it compares nothing.
func records(ctx context.Context, c contest) (string, error) {
	all, err := takeTurns(ctx, c, func(ctx context.Context, e entrant) (string, error) {
		return withBus(ctx, c, e, liveWithRecords)
	})
	if err != nil {
		return "", err
	}
	return all[0][0], nil
}

// liveWithRecords looks jobs up again after the restart, when weir has none of them cached.
func liveWithRecords(ctx context.Context, b bus) (string, error) {
	stages := table{{"stage", "time", "memory", "peak memory", "data folder"}}
	times := table{{"lookup", "after", "p50", "p99"}}
	var a *archive
	for _, step := range []struct {
		name string
		do   func() error
	}{
		{"fill", func() (err error) { a, err = b.fillArchive(ctx); return err }},
		{"SIGKILL to ready", func() error { return b.restart(ctx, syscall.SIGKILL) }},
	} {
		start := time.Now()
		err := step.do()
		if err == nil {
			err = b.addStage(&stages, step.name, time.Since(start))
		}
		if err == nil {
			err = a.addLookups(&times, step.name, b.broker.(*weirJobs))
		}
		if err != nil {
			return "", fmt.Errorf("%s: %w", step.name, err)
		}
	}
	return fmt.Sprintf("%d jobs in %d queues:\n\n%s\n%s", b.messages, b.groups(), stages, times), nil
}

func (b bus) addStage(t *table, name string, took time.Duration) error {
	now, err := b.usage()
	if err != nil {
		return err
	}
	peak, err := b.peakMB()
	if err != nil {
		return err
	}
	folder, err := sizeOfFiles(b.dataDir())
	t.add(name, seconds(took), megabytes(float64(now.pssKiB)*1024/1e6), megabytes(peak), megabytes(folder/1e6))
	return err
}

func (a *archive) addLookups(t *table, stage string, w *weirJobs) error {
	if err := a.verifyCounts(w); err != nil {
		return err
	}
	all := []lookup{{"one by id", a.getting}}
	for _, state := range []string{succeeded, queued, failed} {
		pages, err := a.pages(w.weir.api, state)
		if err != nil {
			return err
		}
		all = append(all, pages...)
	}
	for _, l := range all {
		took, err := l.time(w.weir.api)
		if err != nil {
			return fmt.Errorf("%s: %w", l.name, err)
		}
		t.add(l.name, stage, latency(median(took)), latency(p99(took)))
	}
	return nil
}

// time is in milliseconds, and leaves out the checking of the replies.
func (l lookup) time(api poster) ([]float64, error) {
	took := make([]float64, lookups)
	for turn := range took {
		c := l.request(turn)
		check, start := c.read, time.Now()
		c.read = func(reply []byte) error {
			took[turn] = millis(time.Since(start))
			return check(reply)
		}
		if err := api.do(c); err != nil {
			return nil, err
		}
	}
	return took, nil
}

// getting asks for a job of any age and state, and another in each turn.
func (a *archive) getting(turn int) call {
	seq := turn * len(a.ids) / lookups
	return call{path: a.jobPath(seq), read: func(reply []byte) error {
		return a.verifyRecord(gjson.ParseBytes(reply), a.queue(seq), fate(seq))
	}}
}

// pages are the first page of a state, and the pages of its older half, each queue's in turn.
// It finds their cursors by walking every list, and so checks that each has all its jobs, once.
func (a *archive) pages(api poster, state string) ([]lookup, error) {
	var first, deep []call
	for queue, count := range a.counts {
		seen := map[int]bool{}
		for cursor, before := "", 0; before == 0 || before < count[state]; before += pageSize {
			page := a.listing(queue, state, cursor, min(pageSize, count[state]-before))
			if before == 0 {
				first = append(first, page)
			}
			if before+pageSize > count[state]/2 {
				deep = append(deep, page)
			}
			err := api.do(call{path: page.path, read: func(reply []byte) error {
				for _, job := range gjson.GetBytes(reply, "jobs").Array() {
					seen[seqOf(job)] = true
				}
				cursor = gjson.GetBytes(reply, "cursor").String()
				return page.read(reply)
			}})
			if err != nil {
				return nil, err
			}
		}
		if len(seen) != count[state] {
			return nil, fmt.Errorf("queue %s lists %d %s jobs, want %d", groupName(queue), len(seen), state, count[state])
		}
	}
	spread := func(pages []call) func(int) call {
		return func(turn int) call { return pages[turn*len(pages)/lookups] }
	}
	return []lookup{{state + ", first page", spread(first)}, {state + ", deep page", spread(deep)}}, nil
}

// listing asks for a page, which must have n jobs.
func (a *archive) listing(queue int, state, cursor string, n int) call {
	query := url.Values{"queue": {groupName(queue)}, "state": {state}, "limit": {fmt.Sprint(pageSize)}}
	if cursor != "" {
		query.Set("cursor", cursor)
	}
	return call{path: jobsPath + "?" + query.Encode(), read: func(reply []byte) error {
		jobs := gjson.GetBytes(reply, "jobs").Array()
		if len(jobs) != n {
			return fmt.Errorf("a page has %d jobs, want %d", len(jobs), n)
		}
		for _, job := range jobs {
			if err := a.verifyRecord(job, queue, state); err != nil {
				return err
			}
		}
		return nil
	}}
}

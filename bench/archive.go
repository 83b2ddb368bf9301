package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tidwall/gjson"
)

// An archive is job records in several queues, with their states mixed evenly from the oldest to the newest.
type archive struct {
	ids    []string         // By number.
	counts []map[string]int // By queue, then by state.
}

// fate is the state that a job is left in.
func fate(seq int) string {
	switch perMille := scramble(seq) % 1000; {
	case perMille < 1:
		return failed
	case perMille < 10:
		return cancelled
	case perMille < 100:
		return scheduled
	case perMille < 400:
		return queued
	}
	return succeeded
}

// fateMembers keep a job from the workers, unless it is to end with them. Those that have none go first.
var fateMembers = map[string]string{scheduled: `"delay":"24h",`, queued: `"priority":0,`, cancelled: `"priority":0,`}

func (b bus) fillArchive(ctx context.Context) (*archive, error) {
	a := &archive{ids: make([]string, b.messages)}
	for range b.groups() {
		a.counts = append(a.counts, map[string]int{})
	}
	for seq := range a.ids {
		a.counts[a.queue(seq)][fate(seq)]++
	}
	api, from := b.apiPoster(ctx), newSource(b.messages, b.messageSize)
	add := func(seq int) error { return a.add(api, from, seq) }
	if err := errors.Join(publishSingly(ctx, from, slices.Repeat([]func(int) error{add}, b.Publishers)), context.Cause(ctx)); err != nil {
		return nil, err
	}
	for queue, count := range a.counts {
		for left := count[succeeded] + count[failed]; left > 0; {
			n, err := meetFates(api, queue, min(left, b.window()))
			if err != nil {
				return nil, err
			}
			left -= n
		}
	}
	return a, nil
}

func (a *archive) queue(seq int) int { return seq % len(a.counts) }

func (a *archive) jobPath(seq int) string { return jobsPath + "/" + a.ids[seq] }

func (a *archive) add(api poster, from *source, seq int) error {
	err := api.do(enqueuing(a.queue(seq), fateMembers[fate(seq)], from, seq, func(reply []byte) error {
		a.ids[seq] = gjson.GetBytes(reply, "id").Str
		return readStored(reply)
	}))
	if err != nil || fate(seq) != cancelled {
		return err
	}
	return api.do(call{path: a.jobPath(seq) + "/cancel", body: []byte("{}")})
}

// meetFates pulls some jobs, has each succeed or fail, and returns how many there were.
func meetFates(api poster, queue, most int) (n int, err error) {
	acks, nacks := []byte(receiptsOpening), []byte(`{"error":"out of stock","requeue":false,"receipts":[`)
	err = api.do(pulling(queuePath(queue), most, func(reply []byte) error {
		for _, job := range gjson.GetBytes(reply, jobPulls.list).Array() {
			list := &acks
			if fate(seqOf(job)) == failed {
				list = &nacks
			}
			*list = append(append(*list, job.Get("receipt").Raw...), ',')
			n++
		}
		if n == 0 {
			return errors.New("jobs are missing from a queue")
		}
		return nil
	}))
	if err == nil && acks[len(acks)-1] == ',' {
		err = api.do(call{path: queuePath(queue) + "/ack", body: jobPulls.ack(acks)})
	}
	if err == nil && nacks[len(nacks)-1] == ',' {
		err = api.do(call{path: queuePath(queue) + "/nack", body: closeList(nacks)})
	}
	return n, err
}

func seqOf(job gjson.Result) int { return int(job.Get("payload."+seqField).Int()) - firstSeq }

func (a *archive) verifyCounts(w *weirJobs) error {
	for queue, want := range a.counts {
		got, err := w.states(queue)
		if err != nil {
			return err
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("queue %s has %v, want %v", groupName(queue), got, want)
		}
	}
	return nil
}

// verifyRecord checks that a job is one of the archive's, and that it is and should be in a queue and state.
func (a *archive) verifyRecord(job gjson.Result, queue int, state string) error {
	seq := seqOf(job)
	known := seq >= 0 && seq < len(a.ids) && job.Get("id").Str == a.ids[seq]
	if !known || a.queue(seq) != queue || fate(seq) != state || job.Get("state").Str != state {
		return fmt.Errorf("not a %s job of queue %s: %s", state, groupName(queue), job.Raw)
	}
	return nil
}

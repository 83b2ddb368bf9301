package soak

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A window holds the samples of a sixth of the run, by the names of their columns.
type window map[string][]float64

type record struct {
	began   time.Time
	mu      sync.Mutex
	windows [6]window
}

func (r *record) add(name string, value float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := min(int(time.Since(r.began)*6 / *length), 5)
	if r.windows[i] == nil {
		r.windows[i] = window{}
	}
	r.windows[i][name] = append(r.windows[i][name], value)
}

const mb = 1 << 20

func (s *soak) measurements() []activity {
	return []activity{
		{name: "hits", rate: 40, do: s.hit()},
		{name: "samples", rate: 6 / s.cycle.Seconds(), serial: true, do: s.sample()},
	}
}

// hit times a hit and a request to a bare server in this process, which shows what the machine adds. They take turns to go first.
func (s *soak) hit() func(context.Context, int) error {
	bare := *s.clients
	bare[0].base, bare[0].transport = startSink(s.t), &http.Transport{}
	s.t.Cleanup(bare[0].transport.CloseIdleConnections)
	return func(ctx context.Context, n int) error {
		var errs [2]error
		for _, turn := range []int{n % 2, 1 - n%2} {
			var r reply
			began := time.Now()
			if turn == 0 {
				_, errs[0] = bare.expect(ctx, 0, call{path: "/"}, "")
				s.record.add(control, time.Since(began).Seconds()*1000)
			} else if r, errs[1] = s.clients.get(ctx, n, "/hot/%d", n%few); strings.HasPrefix(r.header.Get("Cache-Status"), "weir; hit") {
				s.record.add(hits, time.Since(began).Seconds()*1000)
			}
		}
		return errors.Join(errs[:]...)
	}
}

// sample has weir collect its garbage first, so that the heap holds only what is live.
func (s *soak) sample() func(context.Context, int) error {
	var last time.Time
	var weirSpent, ownSpent float64
	return func(_ context.Context, n int) error {
		_, err := s.weir.read("/debug/pprof/heap?gc=1")
		_, again := s.weir.read("/debug/pprof/heap?gc=1") // a sync.Pool outlasts one collection
		metrics, reading := s.weir.read("/metrics")
		var usage syscall.Rusage
		err = errors.Join(err, again, reading, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		metric := func(name string) float64 {
			_, rest, _ := strings.Cut(metrics, "\n"+name+" ")
			text, _, _ := strings.Cut(rest, "\n")
			value, missing := strconv.ParseFloat(text, 64)
			err = errors.Join(err, missing)
			return value
		}
		var line strings.Builder
		add := func(name string, value float64) {
			s.record.add(name, value)
			fmt.Fprintf(&line, ", %s %.1f", name, value)
		}
		add(resident, metric("process_resident_memory_bytes")/mb)
		add(heap, metric("go_memstats_heap_alloc_bytes")/mb)
		add(goroutines, metric("go_goroutines"))
		add(descriptors, metric("process_open_fds"))
		count, size := survey(s.weir.path("weir-data"))
		add(disk, size/mb)
		add(files, count)
		weirNow, ownNow := metric("process_cpu_seconds_total"), time.Duration(usage.Utime.Nano()+usage.Stime.Nano()).Seconds()
		if n > 0 {
			add(weirCPU, 100*(weirNow-weirSpent)/time.Since(last).Seconds())
			add(loadCPU, 100*(ownNow-ownSpent)/time.Since(last).Seconds())
		}
		last, weirSpent, ownSpent = time.Now(), weirNow, ownNow
		s.t.Log(time.Since(s.record.began).Round(time.Second).String() + line.String())
		return err
	}
}

// survey passes over the files that go while it counts.
func survey(dir string) (count, size float64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			count, size = count+1, size+float64(info.Size())
		}
		return nil
	})
	return count, size
}

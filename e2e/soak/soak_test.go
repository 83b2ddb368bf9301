package soak

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var length = flag.Duration("length", 4*time.Second, "how long the traffic lasts; trends are judged from 30m on")

// patience is how long anything may take that must happen.
const patience = time.Minute

// enough is how many wrong answers end a run.
const enough = 50

// A soak is what the activities of one run share.
type soak struct {
	t       *testing.T
	cycle   time.Duration // in which each fault is struck once
	weir    *weir
	origin  *origin
	ledger  *ledger
	record  *record
	clients *clients
	wrong   atomic.Int64
}

// An activity is done so often in each second, however long the earlier ones take, unless it is serial.
type activity struct {
	name   string
	rate   float64
	serial bool
	do     func(ctx context.Context, n int) error
}

func TestSoak(t *testing.T) {
	s := &soak{t: t, cycle: min(*length, time.Minute), ledger: newLedger()}
	s.origin = startOrigin(t, s.ledger)
	s.weir = startWeir(t, s.origin)
	s.clients = newClients(t, s.weir)
	s.record = &record{began: time.Now()}
	s.consume()

	var all sync.WaitGroup
	for _, list := range [][]activity{s.requests(), s.messages(), s.operations(), s.measurements()} {
		for _, a := range list {
			all.Go(func() { s.repeat(a) })
		}
	}
	all.Wait()
	if s.wrong.Load() < enough {
		must(t, await(func() error { return errors.Join(s.bury(t.Context(), 0), s.ledger.outstanding()) }))
		t.Log(s.ledger)
	}
	if *length >= time.Minute {
		t.Log("\n" + table(s.record.windows[:]))
	}
	if *length >= judgedFrom {
		must(t, drift(s.record.windows[:]))
	}
}

// errUnavailable is an honest failure, which is right while the backend has a fault.
var errUnavailable = errors.New("unavailable")

// repeat does an activity for the length of the run. Most of its tries must succeed, in a short run one.
func (s *soak) repeat(a activity) {
	var (
		tries       sync.WaitGroup
		mu          sync.Mutex
		good, total int
	)
	try := func(n int) {
		ctx, cancel := context.WithTimeout(s.t.Context(), patience)
		defer cancel()
		began := time.Now()
		err := a.do(ctx, n)
		mu.Lock()
		defer mu.Unlock()
		total++
		if err == nil {
			good++
		} else if !errors.Is(err, errUnavailable) || !s.origin.sickSince(began) {
			s.wrong.Add(1)
			s.t.Errorf("%s %d at %s: %v", a.name, n, began.Sub(s.record.began).Round(time.Millisecond), err)
		}
	}
	ticker := time.NewTicker(time.Duration(float64(time.Second) / a.rate))
	defer ticker.Stop()
	end := time.After(*length - time.Since(s.record.began))
	for n, over := 0, false; !over && s.wrong.Load() < enough; n++ {
		if a.serial {
			try(n)
		} else {
			tries.Go(func() { try(n) })
		}
		select {
		case <-ticker.C:
			over = time.Since(s.record.began) >= *length
		case <-end:
			over = true
		}
	}
	tries.Wait()
	s.t.Logf("%s: %d right, %d unavailable", a.name, good, total-good)
	if good == 0 || *length >= time.Minute && good < total/2 {
		s.t.Errorf("%s has succeeded too seldom", a.name)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await polls until nothing is missing, and otherwise returns what still is when patience has run out.
func await(missing func() error) error {
	for end := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		if err := missing(); err == nil || time.Now().After(end) {
			return err
		}
	}
}

func equal[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s is %.200v, not %.200v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
	return nil
}

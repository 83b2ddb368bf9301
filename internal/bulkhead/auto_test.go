package bulkhead

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
)

const ms = time.Millisecond

// A backend serves one request, in the simulated time of a synctest bubble.
type backend func()

// workers serve requests in turn.
func workers(n int, each func() time.Duration) backend {
	busy := make(chan struct{}, n)
	return func() {
		busy <- struct{}{}
		time.Sleep(each())
		<-busy
	}
}

// sharing divides its cores among all the requests that it has.
func sharing(cores int, work time.Duration) backend {
	var mu sync.Mutex
	running := 0
	change := func(by int) int {
		mu.Lock()
		defer mu.Unlock()
		running += by
		return running
	}
	return func() {
		defer change(-1)
		change(1)
		for range 8 {
			time.Sleep(work / 8 * time.Duration(max(change(0), cores)) / time.Duration(cores))
		}
	}
}

func unlimited(each func() time.Duration) backend { return func() { time.Sleep(each()) } }

func always(d time.Duration) func() time.Duration { return func() time.Duration { return d } }

// changing is before for a time, and after from then on.
func changing(before, at, after time.Duration) func() time.Duration {
	start := time.Now()
	return func() time.Duration {
		if time.Since(start) < at {
			return before
		}
		return after
	}
}

func drawn(draw func(*rand.Rand) time.Duration) func() time.Duration {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 1))
	return func() time.Duration {
		mu.Lock()
		defer mu.Unlock()
		return draw(random)
	}
}

const seed = 1

func between(least, most time.Duration) func() time.Duration {
	return drawn(func(r *rand.Rand) time.Duration { return least + time.Duration(r.Int64N(int64(most-least))) })
}

func mixed(fast, slow time.Duration, slowShare float64) func() time.Duration {
	return drawn(func(r *rand.Rand) time.Duration {
		if r.Float64() < slowShare {
			return slow
		}
		return fast
	})
}

// A trial sends requests through an automatic bulkhead, and records what their clients see.
type trial struct {
	Bulkhead
	backend backend
	clients sync.WaitGroup

	record  sync.Mutex
	served  []time.Duration
	refused int
}

const network = 200 * time.Microsecond

func newTrial(b backend, queue int) *trial {
	tr := &trial{backend: b}
	tr.Resize(config.Pool{Max: client.Auto, Queue: queue})
	return tr
}

func (tr *trial) request() {
	start := time.Now()
	slot, err := tr.Acquire(nil, 30*time.Second)
	if sent := time.Now(); err == nil {
		time.Sleep(network)
		tr.backend()
		tr.Release(slot, time.Since(sent))
	}
	tr.record.Lock()
	defer tr.record.Unlock()
	if err == nil {
		tr.served = append(tr.served, time.Since(start))
	} else {
		tr.refused++
	}
}

// offer sends requests at random moments, whatever becomes of them.
func (tr *trial) offer(perSecond float64, lasting time.Duration) {
	random := rand.New(rand.NewPCG(seed, 2))
	for start := time.Now(); time.Since(start) < lasting; {
		tr.clients.Go(tr.request)
		time.Sleep(time.Duration(random.ExpFloat64() / perSecond * float64(time.Second)))
	}
}

// loop runs clients that each send a request soon after their last has ended.
func (tr *trial) loop(clients int, meanPause, lasting time.Duration) {
	start, pause := time.Now(), between(0, 2*meanPause)
	for range clients {
		tr.clients.Go(func() {
			for ; time.Since(start) < lasting; time.Sleep(pause()) {
				tr.request()
			}
		})
	}
	time.Sleep(lasting)
}

// results returns what has happened since it was last called.
func (tr *trial) results() (served, refused int, p99 time.Duration) {
	tr.record.Lock()
	defer tr.record.Unlock()
	slices.Sort(tr.served)
	served, refused, p99 = len(tr.served), tr.refused, tr.served[len(tr.served)*99/100]
	tr.served, tr.refused = nil, 0
	return served, refused, p99
}

func (tr *trial) requireKeptAlive(t *testing.T, capacity int, unloaded time.Duration) {
	t.Helper()
	served, _, p99 := tr.results()
	t.Logf("served %d of %d with a p99 of %.2f times the unloaded latency, at a limit of %d",
		served, capacity, ratio(p99, unloaded+network), tr.Status().Max)
	if served < capacity*9/10 || p99 > 3*(unloaded+network) {
		t.Fail()
	}
}

func simulate(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, test)
	})
}

func TestASurgeLeavesTheBackendBusyAndQuick(t *testing.T) {
	for name, shape := range map[string]struct { // each serves 500 requests a second
		start    func() backend
		unloaded time.Duration
	}{
		"1 worker":      {func() backend { return workers(1, always(2*ms)) }, 2 * ms},
		"5 workers":     {func() backend { return workers(5, always(10*ms)) }, 10 * ms},
		"50 workers":    {func() backend { return workers(50, always(100*ms)) }, 100 * ms},
		"uneven work":   {func() backend { return workers(10, between(10*ms, 30*ms)) }, 20 * ms},
		"1 shared core": {func() backend { return sharing(1, 2*ms) }, 2 * ms},
		"8 cores":       {func() backend { return sharing(8, 16*ms) }, 16 * ms},
	} {
		for when, load := range map[string]func(*trial){
			"from the start": func(tr *trial) { tr.offer(5000, 6*time.Second) },
			"after a calm": func(tr *trial) {
				tr.offer(100, 2*time.Second)
				tr.results()
				tr.offer(5000, 6*time.Second)
			},
			"by few clients": func(tr *trial) {
				time.AfterFunc(2*time.Second, func() { tr.results() })
				tr.loop(300, 40*ms, 8*time.Second)
			},
		} {
			simulate(t, name+" "+when, func(t *testing.T) {
				tr := newTrial(shape.start(), 4096)
				load(tr)
				tr.requireKeptAlive(t, 3000, shape.unloaded)
				tr.clients.Wait()
			})
		}
	}
}

func TestTheLimitFollowsABackendThatChangesInASurge(t *testing.T) {
	for name, after := range map[string]time.Duration{"slower": 50 * ms, "faster": 8 * ms} {
		simulate(t, name, func(t *testing.T) {
			tr := newTrial(workers(10, changing(20*ms, time.Second, after)), 4096)
			tr.offer(2000, 6*time.Second)
			tr.results()
			tr.offer(2000, 6*time.Second)
			tr.requireKeptAlive(t, int(60*time.Second/after), after)
			tr.clients.Wait()
		})
	}
}

func TestAFullPoolThatBecomesAutomaticFindsItsLimit(t *testing.T) {
	for _, size := range []client.PoolMax{64, mostSlots} {
		simulate(t, fmt.Sprint(size), func(t *testing.T) {
			tr := newTrial(workers(5, always(10*ms)), 4096)
			tr.Resize(config.Pool{Max: size, Queue: 4096})
			tr.offer(1500, 3*time.Second)
			tr.Resize(config.Pool{Max: client.Auto, Queue: 4096})
			tr.offer(1500, 20*time.Second)
			tr.results()
			tr.offer(1500, 6*time.Second)
			tr.requireKeptAlive(t, 3000, 10*ms)
			tr.clients.Wait()
		})
	}
}

func TestNothingIsShedOnceASurgeIsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := newTrial(workers(5, always(10*ms)), 4096)
		tr.offer(5000, time.Second)
		tr.offer(350, time.Second)
		tr.results()
		tr.offer(350, 3*time.Second)
		tr.clients.Wait()
		if _, refused, _ := tr.results(); refused > 0 {
			t.Errorf("%d were refused", refused)
		}
	})
}

func TestAHealthyBackendLosesNoTraffic(t *testing.T) {
	for name, latency := range map[string]func() func() time.Duration{
		"a few slow":      func() func() time.Duration { return mixed(ms, 500*ms, 0.1) },
		"half slow":       func() func() time.Duration { return mixed(2*ms, 200*ms, 0.5) },
		"a few fast":      func() func() time.Duration { return mixed(ms, 100*ms, 0.9) },
		"long polls":      func() func() time.Duration { return mixed(5*ms, 5*time.Second, 0.02) },
		"jitter":          func() func() time.Duration { return between(ms, 100*ms) },
		"sub-millisecond": func() func() time.Duration { return between(ms/50, ms) },
		"ten times later": func() func() time.Duration { return changing(10*ms, 2*time.Second, 100*ms) },
		"much later":      func() func() time.Duration { return changing(ms, 2*time.Second, 300*ms) },
	} {
		for how, load := range map[string]func(*trial){
			"at a rate": func(tr *trial) { tr.offer(500, 8*time.Second) },
			"in a loop": func(tr *trial) { tr.loop(50, 20*ms, 8*time.Second) },
		} {
			simulate(t, name+" "+how, func(t *testing.T) {
				tr := newTrial(unlimited(latency()), 4096)
				load(tr)
				queued := tr.Status().Queued
				tr.clients.Wait()
				_, refused, p99 := tr.results()
				t.Logf("refused %d and left %d queued, with a p99 of %v, at a limit of %d", refused, queued, p99, tr.Status().Max)
				if refused > 0 || queued > 10 {
					t.Fail()
				}
			})
		}
	}
}

func TestABurstAtAColdStartIsServed(t *testing.T) {
	for name, c := range map[string]struct {
		start        func() backend
		burst, queue int
		within       time.Duration
	}{
		"by a small backend": {func() backend { return workers(5, always(10*ms)) }, 500, 4096, 1200 * ms},
		"by a slow one":      {func() backend { return workers(2, always(100*ms)) }, 50, 4096, 3500 * ms},
		"by a large one":     {func() backend { return unlimited(always(200 * ms)) }, 200, 4096, 1600 * ms},
		"without a queue":    {func() backend { return unlimited(always(200 * ms)) }, 100, 0, 250 * ms},
	} {
		simulate(t, name, func(t *testing.T) {
			tr := newTrial(c.start(), c.queue)
			for range c.burst {
				tr.clients.Go(tr.request)
			}
			tr.clients.Wait()
			if _, refused, p99 := tr.results(); refused > 0 || p99 > c.within {
				t.Errorf("%d were refused, and the p99 is %v", refused, p99)
			}
		})
	}
}

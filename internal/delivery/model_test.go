package delivery

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/internal/config"
)

// A life is what the model knows of a task.
type life struct {
	name, key string
	since     time.Time
	attempts  int
	outUntil  time.Time // of its lease
	notBefore time.Time
	held      bool // by the dispatcher
	verdict   Verdict
	ended     bool
}

// A world is a source that often fails, and its consumers. It checks each thing that the dispatcher does.
type world struct {
	t      *testing.T
	d      *Dispatcher[*life]
	policy Policy

	mu      sync.Mutex
	random  *rand.Rand
	lives   []*life
	waiting []*Task[*life]
	starts  []time.Time
}

func (w *world) require(ok bool, l *life, fault string) {
	if !ok {
		w.t.Errorf("%s: %+v", fault, *l)
	}
}

func (w *world) count(fits func(*life) bool) (n int) {
	for _, l := range w.lives {
		if fits(l) {
			n++
		}
	}
	return n
}

func (w *world) supply(t *Task[*life]) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting = append(w.waiting, t)
	if t.Attempts == 0 {
		w.lives = append(w.lives, t.Item)
	}
	w.d.Wake()
}

func (w *world) Next() (t *Task[*life]) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.waiting) > 0 {
		t, w.waiting = w.waiting[0], w.waiting[1:]
		t.Item.held = true
		w.require(w.count(func(l *life) bool { return l.held }) <= maxHeld.Count, t.Item, "too many are held")
	}
	return t
}

func (w *world) takeBack(tasks []*Task[*life], mayFail bool, each func(*Task[*life], *life)) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if mayFail && w.random.IntN(3) == 0 {
		return errBroken
	}
	for _, t := range tasks {
		w.require(t.Item.held && !t.Item.isOut(), t.Item, "it is given back twice, or during an attempt")
		t.Item.held = false
		each(t, t.Item)
	}
	return nil
}

func (l *life) isOut() bool { return time.Now().Before(l.outUntil) }
func (w *world) old(l *life) bool {
	return w.policy.Expires > 0 && time.Since(l.since) >= w.policy.Expires
}

func (w *world) Finish(tasks []*Task[*life]) error {
	return w.takeBack(tasks, false, func(_ *Task[*life], l *life) {
		w.require(l.verdict == Done, l, "it is finished without an ack")
		l.ended = true
	})
}

func (w *world) Fail(tasks []*Task[*life]) error {
	return w.takeBack(tasks, true, func(_ *Task[*life], l *life) {
		w.require(l.verdict != Done && (l.verdict == Failed || l.attempts == w.policy.Retry.Attempts || w.old(l)), l, "it fails for no reason")
		l.ended = true
	})
}

func (w *world) Postpone(tasks []*Task[*life]) error {
	return w.takeBack(tasks, true, func(t *Task[*life], l *life) {
		w.require(l.key == "", l, "it would lose its place")
		time.AfterFunc(time.Until(t.Due), func() { w.supply(&Task[*life]{Item: l, Size: 1, Since: l.since, Attempts: t.Attempts}) })
	})
}

// begin checks an attempt, and decides how long it takes and how it ends.
func (w *world) begin(a Attempt[*life]) (takes time.Duration, o Outcome) {
	w.mu.Lock()
	defer w.mu.Unlock()
	l, now := a.Item, time.Now()
	w.require(l.held && !l.isOut() && l.verdict != Done && l.verdict != Failed, l, "it is out twice, or after its end")
	w.require(a.Number == l.attempts+1 && a.Number <= w.policy.Retry.Attempts, l, fmt.Sprint("it is attempt ", a.Number))
	w.require(!now.Before(l.notBefore) && !w.old(l), l, "it is early, or has expired")
	for _, earlier := range w.lives[:slices.Index(w.lives, l)] {
		w.require(l.key == "" || earlier.key != l.key || earlier.ended || earlier.attempts == 0 && w.old(earlier), l, "it overtakes "+earlier.name)
	}
	l.attempts, l.verdict, l.outUntil, w.starts = a.Number, Requeued, now.Add(w.policy.Lease), append(w.starts, now)
	w.require(w.policy.Concurrency == 0 || w.count((*life).isOut) <= w.policy.Concurrency, l, "too many are out")

	o.Verdict = pick(w.random, Done, Done, Done, Done, Again, Again, Requeued, Failed, Untried, Excused)
	o.Wait = pick(w.random, 0, 0, time.Second)
	if o.Verdict != Untried && w.random.IntN(8) == 0 {
		o.Wait = 2 * longestSleep
	}
	return pick(w.random, 0, time.Millisecond, time.Second, w.policy.Lease-1, w.policy.Lease, 2*w.policy.Lease), o
}

func (w *world) work(a Attempt[*life], takes time.Duration, o Outcome) {
	time.Sleep(takes)
	late := takes >= w.policy.Lease
	stale, err := w.d.Settle([]string{a.Receipt}, func(int) Outcome {
		w.mu.Lock()
		defer w.mu.Unlock()
		l := a.Item
		l.verdict, l.outUntil, l.notBefore = o.Verdict, time.Time{}, time.Now().Add(o.Wait)
		if o.Verdict == Untried || o.Verdict == Excused {
			l.attempts--
		}
		return o
	})
	if err != nil || late != (len(stale) == 1) || len(w.d.Extend([]string{a.Receipt}, time.Hour)) != 1 {
		w.t.Errorf("%s after %s: stale %q, %v", a.Item.name, takes, stale, err)
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// Consumers wait without end here, so one lost wake-up leaves a task that never ends.
func TestEachTaskEndsOnceInOrderAndWithinTheLimits(t *testing.T) {
	lower(t, &maxHeld, Load{20, 1000})
	lower(t, &maxSleeping, Load{4, 1000})
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { live(t, seed) })
		})
	}
}

func live(t *testing.T, seed uint64) {
	script := rand.New(rand.NewPCG(seed, 0))
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 1)), policy: policy(func(p *Policy) {
		p.Lease, p.Concurrency, p.Expires = 5*time.Second, pick(script, 0, 1, 4), pick(script, 0, 0, 30*time.Second, 3*time.Minute)
		p.Rate = config.Rate{Amount: pick(script, 0, 2.0, 500), Period: time.Second}
	})}
	w.d = New[*life](w, w.policy)
	var consumers sync.WaitGroup
	for limit := range 6 {
		consumers.Go(func() {
			for {
				attempts := w.d.Pull(context.Background(), present, limit+1, config.Forever)
				if attempts == nil {
					return
				}
				for _, a := range attempts {
					takes, o := w.begin(a)
					consumers.Go(func() { w.work(a, takes, o) })
				}
			}
		})
	}
	for i := range 100 {
		l := &life{name: fmt.Sprint(i), key: pick(script, "", "", "hot", "hot", "j", "k"), since: time.Now(), verdict: Untried}
		w.supply(&Task[*life]{Item: l, Key: l.key, Size: 1, Since: l.since})
		time.Sleep(pick(script, 0, 0, 0, time.Millisecond, 5*time.Second))
	}
	unended := func() int {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.count(func(l *life) bool { return !l.ended })
	}
	for start := time.Now(); unended() > 0 && time.Since(start) < 6*time.Hour; {
		time.Sleep(time.Minute)
	}
	w.d.Close()
	consumers.Wait()
	if c := w.d.Counts(); unended() > 0 || c.Finished+c.Failed != 100 || w.d.held != (Load{}) || w.d.sleeping != (Load{}) || len(w.d.lines) > 0 {
		t.Errorf("%d never end; %+v, held %v, asleep %v, %d keys", unended(), c, w.d.held, w.d.sleeping, len(w.d.lines))
	}
	for n := 1; n <= 20 && w.policy.Rate.Amount > 0; n++ {
		for i, start := range w.starts[n:] {
			if span := start.Sub(w.starts[i]); span < time.Duration(float64(n)*w.policy.Rate.Interval())-paceSlack {
				t.Fatalf("%d attempts within %s, at %s", n+1, span, w.policy.Rate)
			}
		}
	}
}

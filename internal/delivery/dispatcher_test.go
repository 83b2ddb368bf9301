package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

type task = Task[string]

var present = exchange.Until{Context: context.Background()}

// A bench is a dispatcher with a source in memory.
type bench struct {
	*Dispatcher[string]
	t *testing.T

	books                       sync.Mutex
	waiting                     []*task
	finished, failed, postponed []*task
	broken                      bool
}

func (b *bench) Next() (t *task) {
	b.books.Lock()
	defer b.books.Unlock()
	if len(b.waiting) > 0 {
		t, b.waiting = b.waiting[0], b.waiting[1:]
	}
	return t
}

func (b *bench) Finish(tasks []*task) error   { return b.keep(&b.finished, tasks) }
func (b *bench) Fail(tasks []*task) error     { return b.keep(&b.failed, tasks) }
func (b *bench) Postpone(tasks []*task) error { return b.keep(&b.postponed, tasks) }

var errBroken = errors.New("the disk is full")

func (b *bench) keep(in *[]*task, tasks []*task) error {
	b.books.Lock()
	defer b.books.Unlock()
	if b.broken {
		return errBroken
	}
	*in = append(*in, tasks...)
	return nil
}

func (b *bench) setBroken(broken bool) {
	b.books.Lock()
	defer b.books.Unlock()
	b.broken = broken
}

func policy(changes ...func(*Policy)) Policy {
	p := Policy{Delivery: config.Delivery{Lease: time.Minute, Retry: config.Retry{Attempts: 3, Backoff: time.Second, MaxBackoff: time.Hour}}}
	for _, change := range changes {
		change(&p)
	}
	return p
}

// onBench runs a test on a clock of its own.
func onBench(t *testing.T, p Policy, test func(b *bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{t: t}
		b.Dispatcher = New[string](b, p)
		defer b.Close()
		test(b)
	})
}

// add supplies tasks by their names. What is before a slash is the key.
func (b *bench) add(names string) {
	for name := range strings.FieldsSeq(names) {
		b.supply(&task{Item: name, Key: name[:strings.Index(name, "/")+1], Size: 1, Since: time.Now()})
	}
}

func (b *bench) supply(t *task) {
	b.books.Lock()
	defer b.books.Unlock()
	b.waiting = append(b.waiting, t)
	b.Wake()
}

func (b *bench) pull(limit int, wait time.Duration) []Attempt[string] {
	return b.Pull(context.Background(), present, limit, wait)
}

// expect pulls what is there now. An attempt but the first has its number after a #.
func (b *bench) expect(want string) []Attempt[string] {
	b.t.Helper()
	synctest.Wait()
	attempts := b.pull(1000, 0)
	var got []string
	for _, a := range attempts {
		got = append(got, strings.TrimSuffix(fmt.Sprint(a.Item, "#", a.Number), "#1"))
	}
	if strings.Join(got, " ") != want {
		b.t.Fatalf("pulled %v; want [%s]", got, want)
	}
	return attempts
}

func (b *bench) expectIn(list *[]*task, want string) []*task {
	b.t.Helper()
	synctest.Wait()
	b.books.Lock()
	defer b.books.Unlock()
	var got []string
	for _, t := range *list {
		got = append(got, t.Item)
	}
	if strings.Join(got, " ") != want {
		b.t.Fatalf("the source has got %v; want [%s]", got, want)
	}
	return *list
}

func (b *bench) end(o Outcome, attempts ...Attempt[string]) {
	b.t.Helper()
	if stale, err := b.Settle(Receipts(attempts), func(int) Outcome { return o }); stale != nil || err != nil {
		b.t.Fatal(stale, err)
	}
}

func lower(t *testing.T, limit *Load, to Load) {
	old := *limit
	*limit = to
	t.Cleanup(func() { *limit = old })
}

func TestBackoffDoublesWithJitterUpToItsMaximum(t *testing.T) {
	retry := config.Retry{Backoff: time.Second, MaxBackoff: 10 * time.Second}
	for attempts, least := range map[int]time.Duration{0: 1, 1: 1, 2: 2, 3: 4, 4: 8, 5: 8, 64: 8, 65: 8, 1 << 30: 8} {
		var waits []time.Duration
		for range 500 {
			waits = append(waits, backoff(retry, attempts))
		}
		least *= time.Second
		if low, high := slices.Min(waits), slices.Max(waits); low < least || high > least*5/4 || high-low < least/5 {
			t.Errorf("after %d attempts: from %s to %s", attempts, low, high)
		}
	}
}

func TestRetriesBackOffAndEndAsADeadLetter(t *testing.T) {
	onBench(t, policy(), func(b *bench) {
		b.add("a")
		b.end(Outcome{Verdict: Again, Error: "first"}, b.expect("a")...)
		time.Sleep(time.Second - 1)
		b.expect("")
		time.Sleep(time.Second / 2)
		b.end(Outcome{Verdict: Again, Wait: 9 * time.Second}, b.expect("a#2")...) // as by Retry-After
		time.Sleep(9*time.Second - 1)
		b.expect("")
		time.Sleep(time.Nanosecond)
		b.end(Outcome{Verdict: Again, Error: "x" + strings.Repeat("é", maxError)}, b.expect("a#3")...)
		if dead := b.expectIn(&b.failed, "a")[0]; dead.Attempts != 3 || len(dead.Error) != maxError-1 || !utf8.ValidString(dead.Error) {
			b.t.Errorf("%d attempts, and an error of %d bytes", dead.Attempts, len(dead.Error))
		}
		if got := b.Counts(); got != (Counts{Delivered: 3, Retried: 2, Failed: 1}) {
			b.t.Errorf("%+v", got)
		}
	})
}

func TestALeaseRunsOutUnlessItIsExtended(t *testing.T) {
	onBench(t, policy(), func(b *bench) {
		b.add("a b c d")
		receipts := Receipts(b.expect("a b c d"))
		time.Sleep(time.Minute - 1)
		b.Extend(receipts[1:2], 0)
		b.Extend(receipts[2:3], time.Hour)
		b.expect("")
		time.Sleep(time.Nanosecond)
		b.end(Outcome{}, b.expect("a#2 d#2")...)
		time.Sleep(time.Minute)
		b.expect("b#2")
		time.Sleep(time.Minute)
		b.expect("b#3")
		time.Sleep(time.Minute)
		if dead := b.expectIn(&b.failed, "b")[0]; !strings.Contains(dead.Error, "lease ran out") {
			b.t.Error(dead.Error)
		}
	})
}

func TestAStaleReceiptDoesNothing(t *testing.T) {
	onBench(t, policy(), func(b *bench) {
		before := &bench{t: b.t}
		before.Dispatcher = New[string](before, policy())
		defer before.Close()
		before.add("x y z")
		b.add("a b")
		first := b.expect("a b")
		b.end(Outcome{}, first[1])
		time.Sleep(time.Minute)
		second := b.expect("a#2")

		bad := slices.Concat(Receipts(first), Receipts(before.expect("x y z")), []string{"", "3", b.epoch, second[0].Receipt + "0"})
		stale, _ := b.Settle(bad, func(int) Outcome { return Outcome{Verdict: Failed} })
		if !slices.Equal(stale, bad) || !slices.Equal(b.Extend(bad, time.Hour), bad) {
			b.t.Errorf("only %q are stale", stale)
		}
		if stale, _ = b.Settle(Receipts(append(second, second...)), func(int) Outcome { return Outcome{} }); len(stale) != 1 {
			b.t.Errorf("of one receipt given twice, %d are stale", len(stale))
		}
		b.expectIn(&b.finished, "b a")
	})
}

func TestAKeyWaitsThroughRetriesWhileOthersGoOn(t *testing.T) {
	onBench(t, policy(), func(b *bench) {
		b.add("k/1 k/2 j/1 k/3 free j/2")
		got := b.expect("k/1 j/1 free")
		b.end(Outcome{Verdict: Requeued, Wait: time.Hour}, got[0]) // for which one without a key would be postponed
		b.end(Outcome{}, got[1:]...)
		b.end(Outcome{}, b.expect("j/2")...)
		time.Sleep(time.Hour)
		b.end(Outcome{Verdict: Failed}, b.expect("k/1#2")...)
		b.end(Outcome{}, b.expect("k/2")...)
		b.expect("k/3")
	})
}

func TestLongOrManyWaitsGoBackToTheSource(t *testing.T) {
	lower(t, &maxSleeping, Load{2, 100})
	onBench(t, policy(), func(b *bench) {
		b.add("long a b c")
		got := b.expect("long a b c")
		b.end(Outcome{Verdict: Requeued, Wait: time.Hour}, got[0])
		b.end(Outcome{Verdict: Requeued, Wait: time.Second}, got[1:]...)
		if long := b.expectIn(&b.postponed, "long c")[0]; time.Until(long.Due) != time.Hour || long.Attempts != 1 {
			b.t.Errorf("%+v", long)
		}
		time.Sleep(time.Second)
		b.expect("a#2 b#2")
	})
}

func TestWhatTheSourceCannotTakeIsKept(t *testing.T) {
	onBench(t, policy(), func(b *bench) {
		b.add("k/1 k/2 later done")
		got := b.expect("k/1 later done")
		b.setBroken(true)
		b.end(Outcome{Verdict: Failed}, got[0])
		b.end(Outcome{Verdict: Requeued, Wait: time.Hour}, got[1])
		if _, err := b.Settle(Receipts(got[2:]), func(int) Outcome { return Outcome{} }); !errors.Is(err, errBroken) {
			b.t.Errorf("an ack that is not stored gives %v", err)
		}
		time.Sleep(time.Hour)
		b.expect("later#2") // and the key stays taken
		b.setBroken(false)
		time.Sleep(time.Second)
		b.expectIn(&b.failed, "k/1")
		b.expect("k/2")
	})
}

func TestRejectedTasksHoldNoKeyAndAreBounded(t *testing.T) {
	lower(t, &maxHeld, Load{10, 100})
	onBench(t, policy(), func(b *bench) {
		b.add("k/1 k/2")
		b.expect("k/1")
		b.setBroken(true)
		if !b.Reject([]*task{{Item: "k/bad", Key: "k/"}}) || b.Reject([]*task{{Item: "x"}, {Item: "y"}}) {
			b.t.Error("there is to be room for half of what may be held")
		}
		b.setBroken(false)
		time.Sleep(time.Second)
		b.expectIn(&b.failed, "k/bad x y")
		b.expect("")
	})
}

func TestTasksExpireWhereverTheyWait(t *testing.T) {
	onBench(t, policy(func(p *Policy) { p.Expires = 10 * time.Second }), func(b *bench) {
		b.add("k/out k/behind asleep long")
		got := b.expect("k/out asleep long")
		b.end(Outcome{Verdict: Requeued, Wait: 30 * time.Second, Error: "busy"}, got[1])
		b.end(Outcome{Verdict: Requeued, Wait: time.Hour}, got[2])
		if long := b.expectIn(&b.postponed, "long")[0]; time.Until(long.Due) != 10*time.Second {
			b.t.Error("it is postponed past its expiry")
		}
		b.add("unseen")
		time.Sleep(11 * time.Second)
		if dead := b.expectIn(&b.failed, "asleep k/behind")[0]; dead.Error != "expired after 10s; the last attempt failed: busy" {
			b.t.Error(dead.Error)
		}
		b.add("k/new")
		b.expect("") // the key is still out
		b.expectIn(&b.failed, "asleep k/behind unseen")
		b.end(Outcome{}, got[0]) // an attempt under way may end
		b.expect("k/new")
	})
}

func TestANewExpiryFreesAKeyThatIsAsleep(t *testing.T) {
	onBench(t, policy(), func(b *bench) {
		b.add("k/1")
		b.end(Outcome{Verdict: Requeued, Wait: 24 * time.Hour}, b.expect("k/1")...)
		time.Sleep(2 * time.Hour)
		b.add("k/2")
		b.Configure(policy(func(p *Policy) { p.Expires = time.Hour }), false)
		b.expectIn(&b.failed, "k/1")
		b.expect("k/2")
	})
}

func TestUntriedTasksKeepTheirPlaceAndAttempts(t *testing.T) {
	onBench(t, policy(), func(b *bench) {
		b.add("a b")
		for range 10 {
			b.end(Outcome{Verdict: Untried, Wait: time.Second}, b.expect("a b")...)
			time.Sleep(time.Second)
		}
		b.end(Outcome{Verdict: Untried, Wait: time.Second}, b.expect("a b")...)
		b.add("c")
		b.expect("")
		time.Sleep(time.Second)
		b.expect("a b c")
		if b.Counts() != (Counts{InFlight: 3, Delivered: 3}) {
			b.t.Errorf("%+v", b.Counts())
		}
	})
}

func TestAnOutageSpendsNoAttemptsAndIsProbedWithNewTasks(t *testing.T) {
	onBench(t, policy(func(p *Policy) { p.Concurrency = 1 }), func(b *bench) {
		b.add("a b")
		for range 10 {
			b.end(Outcome{Verdict: Excused}, b.expect("a")...)
			b.end(Outcome{Verdict: Excused}, b.expect("b")...)
		}
		b.add("c d")
		for _, next := range []string{"d", "b", "a", "c"} {
			b.end(Outcome{}, b.expect(next)...)
		}
	})
}

func TestATaskThatMayCauseAnOutageFailsInTheEnd(t *testing.T) {
	onBench(t, policy(func(p *Policy) { p.Retry.Attempts = 1 }), func(b *bench) {
		b.add("a")
		for range maxDoubts + 1 {
			b.end(Outcome{Verdict: Doubted}, b.expect("a")...)
		}
		b.expect("")
		if b.Counts().Failed != 1 {
			b.t.Errorf("%+v", b.Counts())
		}
	})
}

func TestARateIsEvenlySpaced(t *testing.T) {
	onBench(t, policy(func(p *Policy) { p.Rate = config.Rate{Amount: 2, Period: time.Second} }), func(b *bench) {
		time.Sleep(time.Hour) // which saves nothing up
		b.add("a b c d")
		start := time.Now()
		for i := range time.Duration(4) {
			got := b.pull(10, time.Minute)
			if early := i*time.Second/2 - time.Since(start); len(got) != 1 || early < 0 || early > paceSlack {
				b.t.Errorf("%v after %s", got, time.Since(start))
			}
		}
	})
}

func TestHeldTasksAreBounded(t *testing.T) {
	for _, limit := range []Load{{3, 100}, {100, 3}} {
		lower(t, &maxHeld, limit)
		onBench(t, policy(), func(b *bench) {
			b.add("k/1 k/2 k/3 other")
			got := b.expect("k/1")
			b.expectIn(&b.waiting, "other")
			b.end(Outcome{}, got...)
			b.expect("k/2 other")
		})
	}
}

func TestAPullIsBoundedInBytes(t *testing.T) {
	onBench(t, policy(), func(b *bench) {
		for _, name := range []string{"a", "b", "c"} {
			b.supply(&task{Item: name, Size: MaxTaken / 2})
		}
		b.expect("a b")
		b.expect("c")
	})
}

func TestAtMostOnceTakesNoAcks(t *testing.T) {
	onBench(t, policy(func(p *Policy) { p.AtMostOnce = true }), func(b *bench) {
		b.add("k/1 k/2")
		if got := b.expect("k/1"); got[0].Receipt != "" {
			b.t.Error("it has a receipt")
		}
		b.expect("k/2")
		time.Sleep(time.Hour)
		b.expect("")
		b.expectIn(&b.finished, "k/1 k/2")
	})
}

func TestAllWhoWaitAreWoken(t *testing.T) {
	const pullers = 50
	names := strings.Repeat("a ", pullers)
	for name, prepare := range map[string]func(b *bench) (free func()){
		"by one Wake": func(b *bench) func() {
			return func() {
				b.books.Lock()
				for range pullers {
					b.waiting = append(b.waiting, &task{})
				}
				b.books.Unlock()
				b.Wake()
			}
		},
		"by a resume": func(b *bench) func() {
			b.Configure(policy(), true)
			b.add(names)
			return func() { b.Configure(policy(), false) }
		},
		"by a nack": func(b *bench) func() {
			b.add(names)
			got := b.pull(pullers, 0)
			return func() { b.end(Outcome{Verdict: Requeued}, got...) }
		},
		"by room under the concurrency": func(b *bench) func() {
			b.Configure(policy(func(p *Policy) { p.Concurrency = pullers }), false)
			b.add(names + names)
			got := b.pull(pullers, 0)
			return func() { b.end(Outcome{}, got...) }
		},
		"by room in memory": func(b *bench) func() {
			lower(b.t, &maxHeld, Load{pullers, pullers})
			b.add(names + names)
			got := b.pull(pullers, 0)
			return func() { b.end(Outcome{}, got...) }
		},
		"by freed keys": func(b *bench) func() {
			for i := range pullers {
				b.add(fmt.Sprintf("%d/1 %[1]d/2", i))
			}
			got := b.pull(2*pullers, 0)
			return func() { b.end(Outcome{}, got...) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBench(t, policy(), func(b *bench) {
				free, served := prepare(b), make(chan []Attempt[string], pullers)
				for range pullers {
					go func() { served <- b.pull(1, time.Hour) }()
				}
				synctest.Wait()
				early := len(served)
				free()
				synctest.Wait()
				if early != 0 || len(served) != pullers {
					b.t.Errorf("%d were served before, and %d after", early, len(served))
				}
			})
		})
	}
}

func TestAConsumerWhoHasLeftPassesItsTurnOn(t *testing.T) {
	onBench(t, policy(), func(b *bench) {
		connection, hangUp := context.WithCancel(context.Background())
		go b.Pull(context.Background(), exchange.Until{Context: connection}, 1, time.Hour)
		synctest.Wait()
		hangUp()
		time.AfterFunc(time.Second, func() { b.add("a") })
		if got := b.pull(1, 2*time.Second); len(got) != 1 {
			b.t.Error("the next in line gets nothing")
		}
	})
}

func TestAWaitEndsWithItsContextOrTheDispatcher(t *testing.T) {
	onBench(t, policy(), func(b *bench) {
		b.add("a")
		got, start := b.expect("a"), time.Now()
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		b.Pull(ctx, present, 1, time.Hour)
		time.AfterFunc(time.Second, b.Close)
		b.pull(1, time.Hour)
		if time.Since(start) != 2*time.Second {
			b.t.Errorf("two waits have taken %s", time.Since(start))
		}
		b.end(Outcome{}, got...)
		b.expectIn(&b.finished, "a")
	})
}

type targetFunc func(context.Context, []Attempt[string]) []Outcome

func (f targetFunc) Deliver(ctx context.Context, attempts []Attempt[string]) []Outcome {
	return f(ctx, attempts)
}

func TestATargetHasNoLeaseToLoseAndMayPanic(t *testing.T) {
	onBench(t, policy(), func(b *bench) {
		b.add("slow bad")
		taking, stop := context.WithTimeout(context.Background(), time.Minute)
		defer stop()
		b.Drive(taking, context.Background(), targetFunc(func(_ context.Context, attempts []Attempt[string]) []Outcome {
			if attempts[0].Item == "bad" {
				panic("a bug")
			}
			time.Sleep(time.Hour)
			return []Outcome{{}}
		}), Crew{Workers: 3, Batch: 1})
		if b.expectIn(&b.finished, "slow")[0].Attempts != 1 || b.expectIn(&b.failed, "bad")[0].Attempts != 3 {
			b.t.Errorf("%+v", b.Counts())
		}
	})
}

// A group that leaves the file is paused with such a policy, while its consumers still hold leases.
func TestAnEmptyPolicyGivesUpOnNothing(t *testing.T) {
	onBench(t, policy(), func(b *bench) {
		b.add("a b")
		got := b.expect("a b")
		b.Configure(Policy{}, true)
		b.end(Outcome{Verdict: Again}, got[0])
		time.Sleep(time.Hour)
		b.expectIn(&b.failed, "")
		b.Configure(policy(), false)
		b.expect("a#2 b#2")
	})
}

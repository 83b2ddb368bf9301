package breaker

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/config"
)

const ms = time.Millisecond

// A bench is a breaker with a clock of its own, which moves on a millisecond with each request.
type bench struct {
	Breaker
	now    time.Time
	opened int
}

var defaults = config.Breaker{Failures: 5, Rate: 0.5, Cooldown: time.Second, MaxCooldown: 30 * time.Second}

func newBench() *bench {
	b := &bench{now: time.Now()}
	b.Configure(defaults, b.now)
	return b
}

func (b *bench) wait(d time.Duration) { b.now = b.now.Add(d) }

// send reports whether the request was let through.
func (b *bench) send(path string, succeeds bool) bool {
	b.wait(ms)
	pass, wait := b.Admit(TargetOf("GET", path), b.now)
	switch {
	case wait > 0:
	case succeeds:
		b.Succeed(pass, b.now)
	case b.Fail(pass, b.now, true):
		b.opened++
	}
	return wait == 0
}

// repeat returns how many of n requests were let through.
func (b *bench) repeat(n int, path string, succeed bool) (passed int) {
	for range n {
		if b.send(path, succeed) {
			passed++
		}
	}
	return passed
}

func TestARunOpensItOnlyIfNothingHasSucceededLately(t *testing.T) {
	if passed := newBench().repeat(100, "/", false); passed != 5 {
		t.Errorf("%d failures passed", passed)
	}
	b := newBench()
	b.send("/", true)
	if b.repeat(10, "/", false); b.IsOpen() {
		t.Error("it opened just after a success")
	}
	b.wait(time.Second)
	if b.send("/", false); !b.IsOpen() {
		t.Error("it is still closed")
	}
}

func TestARateOpensIt(t *testing.T) {
	for _, paths := range []int{1, 4, 100_000} {
		for share, opens := range map[float64]bool{0.3: false, 0.7: true, 0.95: true} {
			b, random := newBench(), rand.New(rand.NewPCG(1, 1))
			b.repeat(10_000, "/0", true)
			for range 5000 {
				b.send("/"+strconv.Itoa(random.IntN(paths)), random.Float64() >= share)
			}
			if b.opened > 0 != opens {
				t.Errorf("with %d paths that fail %v of the time, it opened %d times", paths, share, b.opened)
			}
		}
	}
}

func TestTheCooldownDoublesUpToItsBound(t *testing.T) {
	for name, path := range map[string]func(int) string{"one path": func(int) string { return "/" }, "many": strconv.Itoa} {
		b, i := newBench(), 0
		for ; !b.IsOpen(); i++ {
			b.send(path(i), false)
		}
		jittered := false
		for _, seconds := range []time.Duration{1, 2, 4, 8, 16, 30, 30} {
			start, want := b.now, seconds*time.Second
			for passed := false; !passed; i++ {
				passed = b.send(path(i), false)
			}
			rest := b.now.Sub(start)
			if jittered = jittered || rest > want+10*ms; rest < want || rest > want*5/4+ms {
				t.Errorf("%s: a cooldown of %v took %v", name, want, rest)
			}
		}
		if !jittered {
			t.Errorf("%s: there is no jitter", name)
		}
	}
}

func TestTrafficReturnsInARamp(t *testing.T) {
	b := newBench()
	b.repeat(5, "/", false)
	b.wait(2 * time.Second)
	b.send("/", true)
	for quarter, want := range []int{46, 99, 161, 224, 250} {
		if got := b.repeat(250, "/", true); got < want-5 || got > want+5 {
			t.Errorf("in quarter %d, %d passed", quarter, got)
		}
	}
	if state := b.State(b.now); state != Closed {
		t.Errorf("it is %v", state)
	}
}

func TestOnlyARelapseContinuesAnOutage(t *testing.T) {
	for calm, longer := range map[time.Duration]bool{2 * time.Second: true, time.Minute: false} {
		b := newBench()
		b.repeat(5, "/", false)
		b.wait(2 * time.Second)
		b.send("/", true)
		b.wait(calm)
		b.repeat(5, "/", false)
		if b.wait(1500 * ms); b.send("/", true) == longer {
			t.Errorf("after %v, the cooldown should be longer: %v", calm, longer)
		}
	}
}

func TestABrokenURLCostsTheOthersNothing(t *testing.T) {
	for _, failuresBetween := range []int{1, 50, 900, 5000, 40_000} {
		b := newBench()
		for i := range 10 {
			if !b.send("/fine/"+strconv.Itoa(i), true) {
				t.Fatalf("with %d failures between them, request %d was refused", failuresBetween, i)
			}
			b.repeat(failuresBetween, "/broken", false)
		}
		if b.opened > 1 || b.opened == 1 && failuresBetween < 1000 {
			t.Errorf("with %d failures between successes, it opened %d times", failuresBetween, b.opened)
		}
	}
}

func TestABrokenURLDoesNotTakeTheOthersProbes(t *testing.T) {
	b := newBench()
	b.repeat(20_000, "/broken", false)
	if !b.send("/fine", true) || b.IsOpen() {
		t.Error("the breaker is still open")
	}
}

func TestAnOutageIsSeenPastABrokenURL(t *testing.T) {
	b := newBench()
	b.repeat(4, "/broken", false)
	b.send("/fine", true)
	b.repeat(2000, "/broken", false)
	if passed := b.repeat(100, "/fine", false); passed != 5 {
		t.Errorf("%d failures passed", passed)
	}
}

func TestAProbeThatSaysNothingIsReplaced(t *testing.T) {
	b := newBench()
	b.Trip(b.now)
	b.wait(2 * time.Second)
	probe, _ := b.Admit(Anything, b.now)
	if b.send("/", true) {
		t.Error("a second probe passed beside the first")
	}
	if b.Ignore(probe); !b.send("/", true) {
		t.Error("no probe took the first one's place")
	}
}

func TestNewSettingsApplyToAnOpenBreaker(t *testing.T) {
	b, cfg := newBench(), defaults
	b.repeat(5, "/", false)
	if b.Configure(cfg, b.now); b.send("/", false) {
		t.Error("the same settings ended the cooldown")
	}
	cfg.Cooldown = 10 * ms
	if b.Configure(cfg, b.now); b.repeat(15, "/", false) != 1 {
		t.Error("the cooldown is as long as before")
	}
	cfg.Off = true
	if b.Configure(cfg, b.now); b.repeat(100, "/", false) != 100 {
		t.Error("it refuses while it is off")
	}
}

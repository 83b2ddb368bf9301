package cache_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/cache"
)

// A database has a version for each key, and counts the keys that it is asked for.
type database struct {
	mu       sync.Mutex
	versions map[string]int
	loads    int
	delay    time.Duration
	err      error
}

func (d *database) load(_ context.Context, keys []string) (map[string]int, error) {
	d.mu.Lock()
	found, delay, err := map[string]int{}, d.delay, d.err
	for _, key := range keys {
		d.loads++
		found[key] = d.versions[key]
	}
	d.mu.Unlock()
	time.Sleep(delay)
	return found, err
}

func (d *database) change(do func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.versions == nil {
		d.versions = map[string]int{}
	}
	do()
}

func (d *database) bump(key string) (version int) {
	d.change(func() { d.versions[key]++; version = d.versions[key] })
	return version
}

func (d *database) wantLoads(t *testing.T, want int) {
	t.Helper()
	d.change(func() {
		if d.loads != want {
			t.Errorf("%d keys were loaded, not %d", d.loads, want)
		}
	})
}

func (d *database) cached(t *testing.T, config cache.Config[int]) *cache.ReadThrough[int] {
	t.Helper()
	config.Tags = func(key string, _ int) []string { return []string{"of " + key} }
	if config.TTL == 0 {
		config.TTL = time.Hour
	}
	if config.Load == nil {
		config.LoadMany = d.load
	}
	c, err := cache.NewReadThrough(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func wantValue(t *testing.T, c *cache.ReadThrough[int], key string, want int) {
	t.Helper()
	if got, err := c.Get(t.Context(), key); got != want || err != nil {
		t.Errorf("%s is %d, %v; want %d", key, got, err, want)
	}
}

func TestOverlappingCallersShareLoadsThatOutliveThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := &database{delay: time.Second}
		c := db.cached(t, cache.Config[int]{})
		hasty, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := c.Get(hasty, "0"); !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
		var callers sync.WaitGroup
		for i := range 10 {
			callers.Go(func() {
				if got, err := c.GetMany(t.Context(), []string{fmt.Sprint(i), fmt.Sprint(i + 1), "0"}); err != nil || len(got) < 2 {
					t.Error(got, err)
				}
			})
		}
		callers.Wait()
		db.wantLoads(t, 11)
	})
}

func TestADeleteCatchesALoadUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := &database{delay: time.Second}
		c := db.cached(t, cache.Config[int]{})
		var caller sync.WaitGroup
		caller.Go(func() { wantValue(t, c, "k", 1) })
		time.Sleep(time.Millisecond)
		db.bump("k")
		c.DeleteTags("of k")
		caller.Wait()
		wantValue(t, c, "k", 1)
		db.wantLoads(t, 2)
	})
}

func TestAStaleValueAnswersWhileItIsRefreshedAndThenForErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := &database{delay: time.Second}
		c := db.cached(t, cache.Config[int]{TTL: time.Minute, StaleWhileRefresh: time.Minute, StaleIfError: time.Hour})
		wantValue(t, c, "k", 0)
		db.bump("k")
		time.Sleep(61 * time.Second)
		wantValue(t, c, "k", 0)
		wantValue(t, c, "k", 0)
		time.Sleep(2 * time.Second)
		wantValue(t, c, "k", 1)
		db.wantLoads(t, 2)

		down := errors.New("down")
		db.change(func() { db.err = down })
		time.Sleep(30 * time.Minute)
		wantValue(t, c, "k", 1)
		time.Sleep(time.Hour)
		if _, err := c.Get(t.Context(), "k"); !errors.Is(err, down) {
			t.Error(err)
		}
	})
}

func TestJitterOnlyShortens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, keys := new(database), make([]string, 1000)
		for i := range keys {
			keys[i] = fmt.Sprint(i)
		}
		c := db.cached(t, cache.Config[int]{TTL: 100 * time.Second, Jitter: 0.2})
		for _, step := range []struct{ after, least, most int }{{0, 1000, 1000}, {79, 1000, 1000}, {11, 1400, 1600}, {11, 2000, 2000}} {
			time.Sleep(time.Duration(step.after) * time.Second)
			if _, err := c.GetMany(t.Context(), keys); err != nil || db.loads < step.least || db.loads > step.most {
				t.Errorf("%v: %d loads, %v", step, db.loads, err)
			}
		}
	})
}

func TestWhatIsNotShareableGoesToItsOwnCallerAndAPanicIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type user struct{}
		c := new(database).cached(t, cache.Config[int]{Load: func(ctx context.Context, _ string) (int, error) {
			time.Sleep(time.Second)
			return ctx.Value(user{}).(int), cache.ErrNotShareable
		}})
		var callers sync.WaitGroup
		for i := range 10 {
			callers.Go(func() {
				if got, err := c.Get(context.WithValue(t.Context(), user{}, i), "me"); got != i || err != nil {
					t.Errorf("user %d got %d, %v", i, got, err)
				}
			})
		}
		callers.Wait()
		if _, err := c.Get(t.Context(), "me"); err == nil {
			t.Error("a value for no user")
		}
	})
}

package storetest_test

import (
	"crypto/tls"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/cache/redis"
	"github.com/weirproxy/weir/internal/storetest"
)

func TestARefusedLoginIsExplainedWithoutThePassword(t *testing.T) {
	t.Parallel()
	cert := storetest.NewCertificate(t)
	locked := storetest.StartRedis(t, storetest.Options{Password: "right"})
	odd := storetest.StartRedis(t, storetest.Options{Config: []string{`rename-command HELLO ""`, `rename-command AUTH ""`}})
	secure := storetest.StartRedis(t, storetest.Options{TLS: cert})
	for url, want := range map[string]string{
		"redis://:s3cret@" + locked.Addr:  "WRONGPASS",
		"redis://" + locked.Addr:          "NOAUTH",
		"redis://:s3cret@" + odd.Addr:     "unknown command",
		"rediss://:s3cret@" + secure.Addr: "certificate",
	} {
		err := openRedis(t, url, new(tls.Config)).Shards()[0].Delete(t.Context(), []string{"k"})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want %s", url, err, want)
		}
	}
}

func TestAUserNeedsOnlyTheCommandsThatTheManualLists(t *testing.T) {
	t.Parallel()
	r := storetest.StartRedis(t, storetest.Options{Config: []string{
		"user weir on >p ~* +mget +set +del +eval +get +time +ping",
	}})
	s := openRedis(t, "redis://weir:p@"+r.Addr, nil)
	testValues(t, s.Shards()[0])
	take(t, s, "bucket", time.Hour, time.Hour, 0, 0, true)
}

func TestADatabaseIsKeptApartAndComesBackFromASnapshot(t *testing.T) {
	t.Parallel()
	r := storetest.StartRedis(t, storetest.Options{})
	s, item := openRedis(t, r.URL()+"/2", nil).Shards()[0], cache.Item{Key: "k", Value: []byte("v")}
	must(t, s.Set(t.Context(), []cache.Item{item}))
	if r.Do("DBSIZE") != "0" {
		t.Error("the key is in database 0")
	}
	r.Save()
	r.Restart()
	storetest.Eventually(t, func() error { return holds(t.Context(), s, true, item) })
	r.DropSnapshot()
	r.Restart()
	storetest.Eventually(t, func() error { return holds(t.Context(), s, true, cache.Item{Key: "k"}) })
}

func TestAFullRedisStillRefunds(t *testing.T) {
	t.Parallel()
	r := storetest.StartRedis(t, storetest.Options{})
	s := openRedis(t, r.Addr, nil)
	take(t, s, "bucket", 2*time.Hour, 2*time.Hour, 0, 0, true)
	r.Do("CONFIG", "SET", "maxmemory", "1")
	take(t, s, "bucket", -time.Hour, 2*time.Hour, 0, 0, true)
	take(t, s, "bucket", 2*time.Hour, 2*time.Hour, 0, time.Hour, false)
}

// take allows for the time that the test has taken.
func take(t *testing.T, s *redis.Store, key string, cost, capacity, patience, wantWait time.Duration, want bool) {
	t.Helper()
	wait, ok, err := s.Take(t.Context(), key, cost, capacity, patience)
	if err != nil || ok != want || wait > wantWait || wait < max(wantWait-time.Minute, 0) {
		t.Errorf("got %v, %v, %v; want %v, %v", wait, ok, err, wantWait, want)
	}
}

func TestABucketIsSharedAndRefills(t *testing.T) {
	t.Parallel()
	const hour, long = time.Hour, 50 * 365 * 24 * time.Hour
	r := storetest.StartRedis(t, storetest.Options{})
	a, b := openRedis(t, r.Addr, nil), openRedis(t, r.Addr, nil)
	take(t, a, "k", hour, 2*hour, 0, 0, true)
	take(t, b, "k", hour, 2*hour, 0, 0, true)
	take(t, a, "k", hour, 2*hour, 0, hour, false)
	take(t, b, "k", hour, 2*hour, hour, hour, true)
	take(t, a, "k", hour, 2*hour, hour, 2*hour, false)
	take(t, a, "k", -2*hour, 2*hour, 0, 0, true)
	take(t, b, "k", hour, 2*hour, 0, 0, true)

	take(t, a, "k", -9*hour, 2*hour, 0, 0, true)
	take(t, a, "k", 3*hour, 2*hour, 0, hour, false)
	if r.Do("EXISTS", "k") != "0" {
		t.Error("a full bucket has a key")
	}

	take(t, a, "long", long, long, 0, 0, true)
	take(t, a, "long", long, long, math.MaxInt64, long, true)

	began := time.Now()
	take(t, a, "brief", 50*time.Millisecond, 50*time.Millisecond, 0, 0, true)
	storetest.Eventually(t, func() error { return holds(t.Context(), a.Shards()[0], true, cache.Item{Key: "brief"}) })
	if took := time.Since(began); took < 50*time.Millisecond {
		t.Errorf("the bucket was full after %v", took)
	}
}

func TestABucketCountsNanoseconds(t *testing.T) {
	t.Parallel()
	r := storetest.StartRedis(t, storetest.Options{})
	s := openRedis(t, r.Addr, nil)
	take(t, s, "k", time.Hour, time.Hour, 0, 0, true)
	fullAt := func() int64 {
		at, lacks, _ := strings.Cut(r.Do("GET", "k"), " ")
		micro, err := strconv.ParseInt(at, 10, 64)
		must(t, err)
		nano, err := strconv.ParseInt(lacks, 10, 64)
		must(t, err)
		return micro*1000 + nano
	}
	before := fullAt()
	for range 100 {
		take(t, s, "k", 7, 2*time.Hour, 0, 0, true)
	}
	if added := fullAt() - before; added != 700 {
		t.Errorf("a hundred times 7ns came to %dns", added)
	}
}

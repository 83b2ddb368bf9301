package config

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/storetest"
)

func parseStore(text string) (*Store, error) {
	root, err := parseYAML([]byte(text))
	if err != nil {
		return nil, err
	}
	s, d := new(Store), newDecoder("f")
	if d.decode("s", root, reflect.ValueOf(s).Elem()); d.err() == nil {
		s.check(d.report, "s")
	}
	return s, d.err()
}

func mustParseStore(t *testing.T, format string, args ...any) *Store {
	t.Helper()
	s, err := parseStore(fmt.Sprintf(format, args...))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAStoresFaultsNameTheWayOutAndNoPassword(t *testing.T) {
	cert := storetest.NewCertificate(t)
	const secure = "redis: 'rediss://:secret@a'\ntls: "
	for text, want := range map[string]string{
		"timeout: 1s":                             "needs one of redis, memcached",
		"{redis: 'a:1', memcached: 'b:1'}":        "cannot be combined",
		"redis:":                                  "has no value",
		"redis: []":                               "at least one server",
		"redis: [{weight: 2}]":                    "s.redis[0]: url is missing",
		"redis: ['a:1', 'redis://:secret@a/x']":   "s.redis[1]: the database is a number",
		"redis: ['a:1', 'redis://:secret@a:1']":   "a:1 is listed twice",
		"redis: {url: 'a:1', weight: 0}":          "from 1 to 10000",
		"redis: {url: 'a:1', name: a b}":          "without spaces",
		"memcached: 'redis://:secret@a'":          "not a memcached address",
		"{redis: 'a:1', timeout: 0s}":             "s.timeout: must be more",
		"{redis: 'a:1', prefix: '{a}'}":           "without spaces or braces",
		"{redis: 'a:1', tls: {server_name: a}}":   "starts with rediss://",
		secure + "{ca: " + cert.KeyFile + "}":     "holds no PEM certificate",
		secure + "{ca: " + os.DevNull + "}":       "is empty",
		secure + "{cert: " + cert.CertFile + "}":  "must be a pair",
		secure + "{key: '-----BEGIN KEY secret'}": "not its content",
	} {
		if _, err := parseStore(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func TestOnlyEqualStoresHaveOneFingerprint(t *testing.T) {
	short := mustParseStore(t, "redis: a:1")
	long := mustParseStore(t, "{redis: [{url: 'a:1', weight: 1}], timeout: 100ms, prefix: 'weir:'}")
	if short.Fingerprint() != long.Fingerprint() || short.Timeout != 100*time.Millisecond {
		t.Errorf("%+v differs from %+v", short, long)
	}
	seen := map[string]string{}
	for _, text := range []string{
		"redis: a:1", "memcached: a:1", "redis: redis://:x@a:1", "redis: redis://:y@a:1", "{redis: 'a:1', prefix: ''}",
		"{redis: 'rediss://a', tls: {ca: " + storetest.NewCertificate(t).CertFile + "}}",
		"{redis: 'rediss://a', tls: {ca: " + storetest.NewCertificate(t).CertFile + "}}",
	} {
		fingerprint := mustParseStore(t, "%s", text).Fingerprint()
		if other, taken := seen[fingerprint]; taken {
			t.Errorf("%s is taken for %s", text, other)
		}
		seen[fingerprint] = text
	}
}

func TestAStoreOpensWithItsSettings(t *testing.T) {
	cert := storetest.NewCertificate(t)
	secure := storetest.StartRedis(t, storetest.Options{TLS: cert, Config: []string{"tls-auth-clients yes"}})
	withTLS := func(keys string) *Store {
		return mustParseStore(t, "{redis: {url: %q, name: one}, tls: {ca: %s, %s}}", secure.URL(), cert.CertFile, keys)
	}
	pair := fmt.Sprintf("cert: %s, key: %s", cert.CertFile, cert.KeyFile)
	for s, works := range map[*Store]bool{
		mustParseStore(t, "memcached: {url: %q, name: one}", storetest.StartMemcached(t).Addr): true,

		withTLS(pair): true,
		withTLS(pair + ", server_name: store.test"): true,
		withTLS(pair + ", server_name: other.test"): false,
		withTLS(""): false,
	} {
		driver, err := s.Open()
		if err != nil {
			t.Fatal(err)
		}
		shard := driver.Shards()[0]
		if err := shard.Delete(t.Context(), []string{"k"}); (err == nil) != works || shard.Name() != "one" {
			t.Errorf("%s, verified as %q: %v", shard.Name(), s.TLS.ServerName, err)
		}
		driver.Close()
	}
}

package config

import (
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/client"
)

func parseUpstream(keys string) (*Config, error) {
	return Parse("f", []byte(`upstreams: {app: {servers: ["unix:/a"], `+keys+"}}"))
}

func TestAnUpstreamsFaultsNameTheWayOut(t *testing.T) {
	for keys, want := range map[string]string{
		"balance: random":                           "write least_conn, round_robin, ip_hash or",
		"balance: {hash: sku}":                      "refers to nothing",
		"health: healthz":                           "such as /healthz",
		"health: {every: 1s}":                       "health.every: needs a path",
		"health: {passive: {failures: 0}}":          "health.passive.failures: must be more",
		"pool: {max: 0}":                            "above zero, or auto",
		"pool: {queue: -1}":                         "pool.queue: must be from 0",
		"breaker: {rate: 50}":                       "such as 0.5",
		"breaker: {cooldown: 5s, max_cooldown: 1s}": "at least the cooldown",
		"retries: often":                            "expected a number, false or a map",
		"retries: {statuses: [404]}":                "statuses[0]: must be from 500",
		"dns: {resolver: ns1}":                      "not a name server's address",
	} {
		if _, err := parseUpstream(keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot  %v\nwant %s", keys, err, want)
		}
	}
}

func TestAnUpstreamsShortFormsKeepTheOtherDefaults(t *testing.T) {
	cfg, err := parseUpstream(`health: /up, retries: 1, pool: {max: auto}, breaker: {cooldown: 1m}, balance: {hash: "{sku}"}`)
	if err != nil {
		t.Fatal(err)
	}
	u := cfg.Upstreams["app"]
	key, hashed := u.Affinity()
	if u.Health.Path != "/up" || u.Health.Every != 2*time.Second || u.Retries.Max != 1 || u.Retries.Budget != 0.1 ||
		u.Pool != (Pool{client.Auto, 4096, 1024}) || u.Breaker.MaxCooldown != time.Minute || !hashed || key.String() != "{sku}" {
		t.Errorf("got %+v", u)
	}
}

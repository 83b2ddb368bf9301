package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func parseRoute(keys string) (*Route, error) {
	cfg, err := Parse("f", []byte(app+"routes:\n  a:\n    match: /a/{id}\n    upstream: app\n    "+keys))
	if err != nil {
		return nil, err
	}
	return cfg.Routes["a"], nil
}

func TestARouteRefusesWhatWouldDoNothingOrTheWrongThing(t *testing.T) {
	t.Setenv("WEIR_TEST_EMPTY", "")
	for keys, want := range map[string]string{
		"allow:":                           "f:6: routes.a.allow: list ips or user_agents",
		"deny: {user_agents: ['a(']}":      "missing closing )",
		"deny: {ips_file: nowhere}":        "no such file",
		"allow: {ips: , user_agents: [a]}": "ips: has no value",
		"params: {ip: string}\n    limits: {key: '{ip}', rate: 1/s}": "another name",
		"auth:":                               "needs one of jwt, keys, keys_file",
		"auth: {keys: }":                      "has no value",
		"auth: {keys: [$KEY]}":                "needs braces",
		"auth: {keys: [a], jwt: {secret: b}}": "cannot be combined with jwt",
		`auth: {jwt: {secret: "${WEIR_TEST_EMPTY}"}}`:                "the secret is empty",
		`auth: {jwt: {secret: s, audience: "${WEIR_TEST_EMPTY}"}}`:   "audience: is empty",
		"auth: {jwt: {jwks: keys.json}}":                             "write a URL",
		"auth: {jwt: {secret: s, refresh: 1m}}":                      "needs jwks",
		`cors: {origins: ["*"], credentials: true}`:                  "name the origins",
		`cors: {origins: ["https://*example.com"]}`:                  "not an origin",
		"params: {id: {type: integr}}":                               "the types are bool, int,",
		"params: {id: {default: a}}":                                 "in the path",
		"params: {q: {type: int, default: a}}":                       "params.q.default: must be a whole number",
		"params: {q: {pattern: 'a)|(b'}}":                            "unexpected )",
		"params: {}\n    cache: {bypass: ['{query.preview}']}":       "is dropped",
		"params: {utm: int}\n    cache: {ignore: {query: [utm]}}":    "also under cache.ignore",
		"limits: [{key: '{ip}'}]":                                    "needs one of rate, concurrent, bandwidth",
		"limits: [{rate: 5}]":                                        "not a rate",
		"limits: [{rate: NaN/s}]":                                    "not a rate",
		"limits: [{key: ip, rate: 5/s}]":                             "refers to nothing",
		"limits: [{concurrent: 5, burst: 2}]":                        "needs rate or bandwidth",
		"limits: [{bandwidth: 1MB/s, delay: 1s}]":                    "needs rate",
		"limits: [{rate: 5/s, divert: ap}]":                          `limits[0].divert: no upstream is named ap`,
		"limits: [{rate: 5/s, key: '{jwt.sub}'}]":                    "needs auth.jwt",
		"path: v2/{id}":                                              "not a path",
		"path: /a/../{id}":                                           "segment",
		"path: /v2?a={sku}":                                          "routes.a.path: {sku} is not a parameter",
		"path: /{cookie._ga}\n    cache: {ignore: {cookies: [_g*]}}": "also under ignore",
		"headers: {request: {set: {Host: a}}}":                       "the upstream's host",
		"headers: {request: {set: {'A B': a}}}":                      "not the name",
		`headers: {response: {set: {A: "a\nb"}}}`:                    "one line",
		"headers: {response: {remove: [content-length]}}":            "for weir to say",
		"cache: {vary: ['{body.a}']}":                                "has no body",
		"timeout: 0s":                                                "more than zero",
		"fallback: {}":                                               "needs one of json, body, file, upstream",
		"fallback: {body: a, json: 1}":                               "cannot be combined",
		"fallback: {upstream: app, status: 200}":                     "its own status",
		"fallback: {status: 204, body: a}":                           "has no content",
		"fallback: {json: .inf}":                                     "unsupported value",
	} {
		if _, err := parseRoute(keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot  %v\nwant %s", keys, err, want)
		}
	}
}

func TestABurstIsOnePeriodsWorthOrOneWithADelay(t *testing.T) {
	for limit, want := range map[string]struct {
		burst Size
		every time.Duration
	}{
		"rate: 50/s":            {50, 20 * time.Millisecond},
		"rate: 120 / Min":       {120, 500 * time.Millisecond},
		"rate: 5/10m":           {5, 2 * time.Minute},
		"rate: 0.5/S":           {1, 2 * time.Second},
		"rate: 10/s, delay: 2s": {1, 100 * time.Millisecond},
		"rate: 24/d, burst: 3":  {3, time.Hour},
	} {
		r, err := parseRoute("limits: {" + limit + "}")
		if err != nil || r.Limits[0].Burst != want.burst || time.Duration(r.Limits[0].Rate.Interval()) != want.every {
			t.Errorf("%s: %+v, %v", limit, r, err)
		}
	}
}

func TestAListFileMeansTheSameHoweverItIsSaved(t *testing.T) {
	file := filepath.Join(t.TempDir(), "ips")
	for text, want := range map[string]string{
		"\uFEFF10.0.0.0/8 ; office\r\n\r\n# note\r\n\t::1": "",
		"10.0.0.0/8\n\n10.0.0\n":                           "ips:3: ",
	} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		r, err := parseRoute("deny: {ips: [unix], ips_file: " + file + "}")
		if want == "" && (err != nil || len(r.Deny.IPs) != 3) || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

const app = "upstreams: {app: {servers: [\"http://localhost:3000\"]}}\n"

func TestFaultsNameTheLineAndTheWayOut(t *testing.T) {
	route := func(keys string) string {
		return app + "routes:\n  a:\n    match: /a/{id}\n    upstream: app\n    " + keys
	}
	for text, want := range map[string]string{
		"lisen: :80":                                     `f:1: lisen: unknown key; did you mean "listen"?`,
		"zzz: 1":                                         "the choices are access_log, api, bus, cache,",
		"listen: 8080":                                   `"8080" is not an address`,
		"listen: 127.0.0.1:8081":                         "used twice",
		"cache:\n  memory: lots":                         `f:2: cache.memory: "lots" is not a size`,
		"cache: {memory: 256}":                           "at least 16KB",
		"cache: {policy: random}":                        "not a policy",
		"cache: 1GB":                                     "its keys are max_object, memory, policy",
		"compress: {level: 12}":                          "from 1 to 9",
		"compress: {types: [json]}":                      "not a media type",
		"data: a\ndata: b":                               "f:2: data: already set on line 1",
		"data: a\n# caf\xe9\n":                           "f:2: the line is not UTF-8",
		"api:\n\u00a0\u00a0listen: :1":                   "has a no-break space",
		"api: [a]":                                       "not a list; its keys are listen",
		"x-cache: {memory: 1GB}":                         "this has none",
		"api: {x-a: 1}":                                  "unknown key",
		"data: a\n---\ndata: b":                          "second document",
		"data:\u00a0a\napi: {}":                          "line 1 has a no-break space",
		"```yaml\ndata: a\n```":                          "remove the ``` lines",
		"api:\n\tlisten: :1":                             "not tabs",
		"api: {token: \"${WEIR_UNSET}\"}":                "WEIR_UNSET is not set",
		"trusted_proxies: [10.0.0.0/33]":                 "trusted_proxies[0]: ",
		"upstreams: {app: {}}":                           "at least one server",
		"upstreams: {app: {servers: [\"http://h/v1\"]}}": "no path",
		app + "routes: {a: {match: /, upstream: ap}}":    `no upstream is named ap; did you mean "app"?`,
		app + "routes: {a: {match: /{x}/y}}":             "may need quotes",
		route("cache: {ttl: 30}"):                        `f:6: routes.a.cache.ttl: "30" is not a duration`,
		route("cache: {ttl: 0s}"):                        "cache: false",
		route("cache: {negative: 5s}"):                   "needs ttl",
		route("cache: {jitter: 10}"):                     "must be a share",
		route(`cache: {tags: ["{sku}"]}`):                "{sku} is not a parameter",
		route(`cache: {tags: ["{id"]}`):                  "unmatched brace",
		route("cache: {vary: [{header.X}]}"):             "put quotes around",
		route("cache: {vary: [Accept-Language]}"):        "refers to nothing",
		route(`cache: {vary: ["{headers.X}"]}`):          "not a reference",
		route("cache: {valid: bdy.price > 0}"):           "unknown name bdy",
		route("cache: {valid: status + 1}"):              "expected bool",
		route("cache: {warm: [/b]}"):                     "does not reach this route",
		route("max_body: 1KB\n  b: {match: \"/a/{x}\", upstream: app}"): "f:7: routes.b.match[0]: \"/a/{x}\" matches the same requests as a pattern of route a",
	} {
		if _, err := Parse("f", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func TestFaultsInTLSNameTheWayOut(t *testing.T) {
	const secure = "listen: https://:443\ntls: "
	for text, want := range map[string]string{
		"listen: https://localhost":                      "with a port",
		"listen: https://:443":                           "f:1: listen[0]: https://:443 needs a certificate",
		"listen: [':443', 'https://:443']":               "used twice",
		"api: {listen: 'https://:443'}":                  "only clients",
		secure + "{key: k}":                              "f:2: tls[0]: give cert and key, or acme",
		secure + "{cert: c, acme: {domains: a.b}}":       "a list of two items",
		secure + "{acme: {}}":                            "at least one domain",
		secure + "{acme: {domains: '*.a.b'}}":            "wildcard",
		secure + "{acme: {domains: ../a}}":               "not a domain",
		secure + "{acme: {domains: 127.0.0.1}}":          "not a domain",
		secure + "{acme: {domains: [a.b, A.B.]}}":        "a.b is listed twice",
		secure + "{acme: {domains: a.b, email: me}}":     "not an email address",
		secure + "{acme: {domains: a.b, directory: ca}}": "https URL",
	} {
		if _, err := Parse("f", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func TestFaultsDoNotShowSecrets(t *testing.T) {
	_, token := Parse("f", []byte(`api: {token: "hunter2 x"}`))
	_, password := Parse("f", []byte(`upstreams: {a: {servers: ["http://me:hunter2@h"]}}`))
	if got := fmt.Sprint(token, password); token == nil || password == nil || strings.Contains(got, "hunter2") {
		t.Error(got)
	}
}

func TestAFileMeansTheSameHoweverItIsSaved(t *testing.T) {
	t.Setenv("WEIR_TEST_PORT", "3000")
	t.Setenv("WEIR_TEST_EMPTY", "")
	const clean = "cache:\n  memory: 64MB\n" + app + "routes:\n  a:\n    match: GET /\n    upstream: app\n    cache:\n      ttl: 36h\n"
	want, err := Parse("f", []byte(clean))
	if err != nil || want.Cache.Memory != 64<<20 || want.Routes["a"].Cache.TTL != Lifetime(36*time.Hour) {
		t.Fatalf("%+v, %v", want, err)
	}
	for _, change := range [][2]string{
		{"\n", "\r\n"},
		{"\n", "\n\n"},
		{"cache:\n  m", "\uFEFF---\ncache:\n  m"},
		{"cache:\n  m", "# ours\n%YAML 1.2\n---\ncache:\n  m"},
		{"cache:\n  memory: 64MB", "$schema: weir.schema.json\nx-room: &room {memory: 64MB}\ncache: *room"},
		{"36h\n", "36h\n---\n"},
		{"64MB", "64 mb"},
		{"64MB", "65536KiB"},
		{"36h", "1D12H"},
		{"36h", "1.5d"},
		{"GET /", `["get  /"]`},
		{"3000", "${WEIR_TEST_PORT}"},
		{"3000", "${WEIR_TEST_EMPTY:-3000}/"},
		{"upstream: app", "<<: {upstream: app, match: /overridden}"},
	} {
		got, err := Parse("f", []byte(strings.ReplaceAll(clean, change[0], change[1])))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: %v", change, err)
		}
	}
}

func TestAVariableIsTextAndNotYAML(t *testing.T) {
	t.Setenv("WEIR_TEST_VALUE", "a\nlisten: ${HOME}")
	if cfg, err := Parse("f", []byte("data: ${WEIR_TEST_VALUE}$${b}")); err != nil || cfg.Data != "a\nlisten: ${HOME}${b}" {
		t.Errorf("%+v, %v", cfg, err)
	}
}

func TestAliasesCannotMultiplyWithoutEnd(t *testing.T) {
	text := "k0: &a0 {}\n"
	for i := range 15 {
		text += fmt.Sprintf("k%d: &a%[1]d {<<: [%s]}\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	if _, err := Parse("f", []byte(text+"cache: *a15")); err == nil || !strings.Contains(err.Error(), "expands to more than") {
		t.Errorf("got %v", err)
	}
}

func TestTheAPIIsFoundInABrokenFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "weir.yaml")
	if err := os.WriteFile(file, []byte("api: {listen: 127.0.0.1:9}\ndata: here\nnope: 1\nroutes: {a: [\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if api, data := Locate(file); api.Listen.Addr != "127.0.0.1:9" || data != "here" {
		t.Errorf("got %v and %s", api, data)
	}
}

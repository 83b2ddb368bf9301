package config

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
)

// validator returns a function that judges YAML as an editor does, with its variables as they are written.
func validator(t *testing.T, text []byte) func(yaml string) error {
	compiler := jsonschema.NewCompiler()
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err == nil {
		err = compiler.AddResource("weir.json", document)
	}
	if err != nil {
		t.Fatal(err)
	}
	compiled := compiler.MustCompile("weir.json")
	return func(yaml string) error {
		var value any
		root, err := parseYAML([]byte(yaml))
		if err == nil {
			err = root.Decode(&value)
		}
		if err != nil {
			t.Fatalf("%s: %v", yaml, err)
		}
		return compiled.Validate(value)
	}
}

func TestTheSchemaTakesWhatWeirTakes(t *testing.T) {
	t.Setenv("ORIGIN", "http://127.0.0.1:1")
	t.Setenv("OTHER", "http://127.0.0.1:2")
	t.Setenv("DEAD", "http://127.0.0.1:3")
	t.Setenv("SCHEME", "http")
	all, validate := shownConfigurations(t), validator(t, Schema())
	shown := len(all)
	for script, text := range filesUnder(t, ".txtar", "e2e/testdata") {
		for _, file := range txtar.Parse(text).Files {
			if _, err := Parse(file.Name, file.Data); strings.HasSuffix(file.Name, ".yaml") && (err == nil || strings.Contains(err.Error(), "no such file")) {
				all[script+", "+file.Name] = file.Data
			}
		}
	}
	if len(all) < shown+30 {
		t.Errorf("only %d of the scripts' configurations are valid", len(all)-shown)
	}
	all["keys that are not for weir"] = []byte("{$schema: weir.schema.json, x-limits: [&one 1]}")
	for name, text := range all {
		if err := validate(string(text)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheSchemaTakesEachFormOfAValue(t *testing.T) {
	t.Setenv("WEIR_TEST_VALUE", "1")
	values := strings.Split(`0|1|+7|"7"|-1|0.5|1e-3|true|False|off|"YES"|~|30s|1H30M|1.5d|"5 m"|500µs|Forever|64KB|1.5 gib|100B|50/s|5 / 10m|1MB/s|`+
		`AUTO|auto|LRU|tinylfu|ip_hash|int|UUID|:80|"[::1]:80"|http://h:80/|HTTPS://h|unix:/a|https://unix:/a|/a?b|a.b|10.0.0.1|[a]|[1, 2]|{}|`+
		`${WEIR_TEST_VALUE}|${WEIR_TEST_VALUE}s|${WEIR_TEST_UNSET:-/a}`, "|")
	tried := map[reflect.Type]bool{}
	eachKey(reflect.TypeFor[Config](), func(key string, kind reflect.Type) {
		if tried[kind] || kind.Kind() == reflect.Map {
			return
		}
		tried[kind] = true
		text, _ := json.Marshal(schemaOf(reflect.New(kind).Elem()))
		validate := validator(t, text)
		for _, value := range values {
			root, _ := parseYAML([]byte(value))
			d := newDecoder("")
			if d.decode(key, root, reflect.New(kind).Elem()); d.err() == nil && (value != "{}" || !bytes.Contains(text, []byte(`"required":[`))) {
				if err := validate(value); err != nil {
					t.Errorf("%s: %s: %v", key, value, err)
				}
			}
		}
	})
}

func TestTheSchemaAndWeirRefuseTypicalMistakes(t *testing.T) {
	route := func(keys string) string { return app + "routes: {a: {match: /, upstream: app, " + keys + "}}" }
	validate := validator(t, Schema())
	for _, text := range []string{
		"lisen: :80", "listen: 8080", "cache: 1GB", "cache: {memory: lots}", "cache: {policy: random}", "compress: maybe", "routes: [a]",
		"clients: {max_connections: many}", "clients: {max_connections: 1.5}", "bus: {cluster: {name: a}}", "data: [a, b]",
		"upstreams: {app: {}}", "upstreams: {app: {servers: [localhost:3000]}}", "upstreams: {my app: {servers: http://h}}",
		"upstreams: {app: {servers: [{url: http://h, wieght: 2}]}}", "upstreams: {app: {servers: http://h, balance: random}}",
		"upstreams: {app: {servers: http://h, pool: {max: all}}}", "upstreams: {app: {servers: http://h, health: healthz}}",
		"groups: {a: {topic: b}}", "groups: {a: {topics: b, qos: 3}}", "queues: {a: {rate: 50}}", "schedules: {a: {every: 1s}}",
		app + "routes: {a: {upstream: app}}", route("ttl: 30s"), route("cache: {ttl: 30}"), route("cache: {ttl: 30 seconds}"), route("cache: 30s"),
		route("cache: {vary: [{header.X}]}"), route("limits: [{rate: 5/s, brust: 1}]"), route("params: {a: integer}"), route("internal: 1"),
	} {
		if _, err := Parse("f", []byte(text)); err == nil || validate(text) == nil {
			t.Errorf("%s\nweir says %v, and the schema %v", text, err, validate(text))
		}
	}
}

func TestTheSchemaHasDescriptionsDefaultsAndChoices(t *testing.T) {
	const upstream = "properties.upstreams.additionalProperties.properties."
	text := Schema()
	for path, want := range map[string]string{
		"properties.listen.default":                                  DefaultListen,
		"properties.cache.properties.memory.default":                 "256MB",
		"properties.cache.properties.policy.anyOf.0.enum":            "fifo",
		"properties.cache.properties.max_object.description":         "`max_object` is the largest body",
		"properties.queues.additionalProperties.properties.lease":    "to ack",
		upstream + "breaker.anyOf.0.properties.max_cooldown.default": "30s",
	} {
		if got := gjson.GetBytes(text, path).Raw; !strings.Contains(got, want) {
			t.Errorf("%s is %s, without %s", path, got, want)
		}
	}
}

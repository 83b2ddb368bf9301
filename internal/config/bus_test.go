package config

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/topic"
)

const outlets = app + "filters: {skus: {source: \"http://localhost:3000/skus\"}}\n"

func fileWithGroup(keys string) string { return outlets + "groups:\n  g: {topics: [a], " + keys + "}" }

func TestFaultsInTheBusNameTheWayOut(t *testing.T) {
	group := fileWithGroup
	tokens := func(keys string) string { return "api: {token: root, tokens: {" + keys + "}}" }
	route := func(keys string) string { return app + "routes: {r: {match: 'POST /a/{kind}', " + keys + "}}" }
	for text, want := range map[string]string{
		"bus: {max_disk: 10}": "bus.max_disk: must be at least 64KB",
		"bus: {dedupe: 0s}":   "from 100ms to 14d",
		"bus: {dedupe: 15d}":  "from 100ms to 14d",
		"bus: {max_keys: 0}":  "more than zero",

		"groups: {g: {}}":               "groups.g.topics: name the topics",
		"groups: {g: }":                 "groups.g.topics: name the topics",
		"groups: {g: {topics: '>.a'}}":  "not a pattern of topics",
		"groups: {g: {topics: [null]}}": "groups.g.topics",
		"groups: {g: {topic: a}}":       `did you mean "topics"?`,

		group("qos: 3"):                                    "f:4: groups.g.qos: must be 0, 1 or 2",
		group("qos: 0, retry: {attempts: 2}"):              "retry: does nothing with qos 0",
		group("qos: 0, lease: 1s"):                         "lease: does nothing where consumers pull",
		group("where: 'bdy.a'"):                            "unknown name bdy",
		group("transform: '{'"):                            "of the expression",
		group("concurrency: 0"):                            "more than zero",
		group("concurrency: 10001, push: {upstream: app}"): "at most 10000",
		group("lease: 1ms"):                                "at least 10ms",
		group("expires: 0s"):                               "more than zero",
		group("rate: 50"):                                  "not a rate",
		group("max_backlog: -1"):                           "not a backlog's limit",
		group("retry: {attempts: 0}"):                      "the first attempt counts",
		group("retry: {backoff: 2s, max_backoff: 1s}"):     "at least backoff",
		group("retry: {backoff: 400d}"):                    "at most a year",
		group("push: {upstream: ap}"):                      `did you mean "app"?`,
		group("push: {upstream: app, path: hook}"):         "not a path",
		group("push: {upstream: app, path: '/{ip}'}"):      "a message has no {ip}",
		group("push: {upstream: app, secret: whsec_!}"):    "must be base64",
		group("push: {upstream: app, secret: }"):           "secret: has no value",
		group("push: {upstream: app}, purge: t"):           "cannot be combined with push",
		group("forward: b, push: {upstream: app}"):         "cannot be combined with forward",
		group("forward: 'b.*'"):                            "not a topic",
		group("forward: b, lease: 1s"):                     "weir itself is the consumer",
		group("forward: a"):                                "in a loop: g → g",
		group("purge: []"):                                 "purge: has no value",
		group("purge: '/a/*'"):                             "neither a tag",
		group("purge: 'sku:{sku}'"):                        "purge[0]: a message has no {sku}",
		group("add: {filter: sku, key: '{body.sku}'}"):     `did you mean "skus"?`,

		tokens("a: {publish: x}"):                                      "give the token",
		tokens("a: {token: t}"):                                        "may do nothing",
		tokens("a: {token: root, publish: x}"):                         "is the same as api.token",
		tokens("a: {token: t, publish: x}, b: {token: t, consume: g}"): "b.token: is the same as api.tokens.a",
		tokens("a: {token: 't t', publish: x}"):                        "without spaces",
		tokens("a: {token: t, subscribe: 'x*'}"):                       "not a pattern of topics",
		tokens("a: {token: t, consume: '*'}"):                          "not a group's name",

		route("publish: 'a..{kind}'"):              "is not a topic",
		route("publish: 'a.{other}'"):              "{other} is not a parameter",
		route("publish: a, upstream: app"):         "upstream: does nothing on a route that publishes",
		route("publish: a, cache: {ttl: 1s}"):      "cache: does nothing on a route that publishes",
		route("publish: a, max_body: 2MB"):         "at most 1MB",
		route("upstream: app, identity: '{ip}'"):   "needs publish",
		"routes: {r: {match: GET /a, publish: a}}": "take a POST",
	} {
		if _, err := Parse("f", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func parseWithGroup(t *testing.T, keys string) (*Config, *Group) {
	t.Helper()
	c, err := Parse("f", []byte(fileWithGroup(keys)))
	if err != nil {
		t.Fatal(err)
	}
	return c, c.Groups["g"]
}

func TestAGroupsDefaultsDependOnItsOtherKeys(t *testing.T) {
	for keys, want := range map[string]string{
		"":                            "qos 1, 0 at once, 30s, {10 1s 10m0s}, 5GB",
		"push: {upstream: app}":       "qos 1, 16 at once, 30s, {10 1s 10m0s}, 5GB",
		"retry: {backoff: 1h}":        "qos 1, 0 at once, 30s, {10 1h0m0s 1h0m0s}, 5GB",
		"retry: {max_backoff: 100ms}": "qos 1, 0 at once, 30s, {10 100ms 100ms}, 5GB",
	} {
		c, g := parseWithGroup(t, keys)
		if got := fmt.Sprintf("qos %d, %d at once, %s, %v, %s", g.QoS, g.Concurrency, g.Lease, g.Retry, g.MaxBacklog.Within(c.Bus)); got != want {
			t.Errorf("%s: %s", keys, got)
		}
	}
}

func TestAGroupAsItIsShownCanBePutBack(t *testing.T) {
	for _, keys := range []string{
		"",
		"qos: 0",
		"qos: 0, push: {upstream: app}, lease: 5s",
		"qos: 0, forward: b, concurrency: 2",
		"qos: 2, lease: 90m, expires: 7d, rate: 5/10m, concurrency: 3, max_backlog: 12345678, retry: {attempts: 2, backoff: 0s}",
		"rate: 0.5/s, lease: 1.5s, max_backlog: 1.5GB",
		"rate: 1000/d, max_backlog: 100B",
		`where: "body.a == 'null' &&\n  topic != '#'", transform: '{"to": body.email + "$${HOME}"}'`,
		"where: 'true', transform: '12'",
		"push: {upstream: app, path: '/é/{body.id}?t={topic}'}",
		"purge: ['sku:{body.sku}', '/p/{key}'], refresh: '/p/{id}?a={header.A}', add: {filter: skus, key: '{body.sku}'}",
	} {
		c, want := parseWithGroup(t, keys)
		shown, _ := json.Marshal(client.Group{GroupKeys: want.Keys(), GroupState: client.GroupState{Name: "g", Backlog: 3, Paused: true}})
		got, err := c.ParseGroup("g", shown)
		if err != nil || !reflect.DeepEqual(got.Keys(), want.Keys()) {
			t.Fatalf("%s: %v", shown, err)
		}
		got.Where, got.Transform = want.Where, want.Transform // whose programs cannot be compared, as their texts have been
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s\ngot  %+v\nwant %+v", shown, got, want)
		}
	}
}

func TestAGroupFromTheAPIReadsNoVariablesAndShowsNoSecret(t *testing.T) {
	t.Setenv("WEIR_TEST_SECRET", "hunter2")
	c, _ := parseWithGroup(t, "")
	g, err := c.ParseGroup("g", []byte(`{"topics": ["a"], "push": {"upstream": "app", "secret": "${WEIR_TEST_SECRET}"}}`))
	if err != nil {
		t.Fatal(err)
	}
	if shown, _ := json.Marshal(g.Keys()); g.Push.Secret != "${WEIR_TEST_SECRET}" || strings.Contains(string(shown), "WEIR_TEST") {
		t.Errorf("%s", shown)
	}
}

func TestFaultsInAGroupFromTheAPI(t *testing.T) {
	c, _ := parseWithGroup(t, "")
	for request, want := range map[string]string{
		`a/b {"topics": ["a"]}`:              `"a/b" is not a name`,
		`g ["a"]`:                            "the body must be a JSON object",
		`g {}`:                               "topics: name the topics",
		`g {"topics": ["a"], "leese": "1s"}`: `leese: unknown key; did you mean "lease"?`,
		`g {"topics": ["a"], "qos": 1.5}`:    "qos: ",
		`g {"topics": ["a"], "push": {"upstream": "x"}}`: "push.upstream: no upstream is named x",
	} {
		name, body, _ := strings.Cut(request, " ")
		if _, err := c.ParseGroup(name, []byte(body)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: %v", request, err)
		}
	}
}

func TestALoopIsFoundIfAndOnlyIfAMessageWouldGoRound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	topics, patterns := []string{"", "a.x", "a.y", "b.x", "b.y", "c", "d"}, topic.Patterns{"a.x", "a.y", "b.x", "b.y", "c", "d", "a.*", "*.y"}
	for range 2000 {
		groups := map[string]*Group{}
		for name := range 1 + random.IntN(5) {
			groups[fmt.Sprint(name)] = &Group{Topics: topic.Patterns{patterns[random.IntN(len(patterns))]}, Forward: topics[random.IntN(len(topics))]}
		}
		travelling := topics[1:]
		for range len(groups) + 1 {
			var next []string
			for _, g := range groups {
				if g.Forward != "" && slices.ContainsFunc(travelling, g.Topics.Matches) {
					next = append(next, g.Forward)
				}
			}
			travelling = next
		}
		loop := FindLoop(groups)
		if (loop != nil) != (travelling != nil) {
			t.Fatalf("found %q, and %q still travel", []string(loop), travelling)
		}
		for i, name := range loop {
			if !groups[loop[(i+1)%len(loop)]].Topics.Matches(groups[name].Forward) {
				t.Fatalf("%q is no loop", []string(loop))
			}
		}
	}
}

func TestADelayIsADurationOrSeconds(t *testing.T) {
	const refused = -1
	for text, want := range map[string]time.Duration{
		"": 0, "0": 0, "90": 90 * time.Second, "0.25": 250 * time.Millisecond, "1d2h": 26 * time.Hour, "366d": MaxDelay,
		"367d": refused, "-1": refused, "-1s": refused, "NaN": refused, "Inf": refused, "99999999999999999999": refused, "soon": refused,
	} {
		if got, err := ParseDelay(text); (err != nil) != (want == refused) || err == nil && got != want {
			t.Errorf("%q: %s, %v", text, got, err)
		}
	}
}

package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"
)

// A variation is a load that weir was not tuned to. Without peers, weir is set against itself under the plain one.
type variation struct {
	setup
	peers []string
}

func vary(protocol string, peers []string, shapes ...shape) (all []variation) {
	for _, s := range shapes {
		all = append(all, variation{setup{Protocol: protocol, shape: s}, peers})
	}
	return all
}

var (
	nginxAlone = []string{"nginx"}
	proxies    = []string{"nginx", "haproxy"}
	caches     = []string{"nginx", "haproxy", "varnish-nolog"}
)

var (
	bodyVariations = slices.Concat(
		vary("", caches, shape{Body: 100}, shape{Body: 16 * kb}, shape{Body: 100 * kb}, shape{Body: mb}, shape{Body: 10 * mb, Clients: 2}),
		vary("", proxies, shape{Body: 100, Passed: true}, shape{Body: 16 * kb, Passed: true}, shape{Body: 100 * kb, Passed: true}, shape{Body: 10 * mb, Clients: 2, Passed: true}),
		vary(overTLS, nginxAlone, shape{Body: 100 * kb}, shape{Body: 10 * mb, Clients: 2}),
		vary(overH2, nginxAlone, shape{Body: 100}, shape{Body: 100 * kb}, shape{Body: 10 * mb, Clients: 2}, shape{Body: 100 * kb, Passed: true}),
	)
	clientVariations = slices.Concat(
		vary("", proxies, shape{Browser: true}, shape{Browser: true, Passed: true}),
		vary(overH2, nginxAlone, shape{Browser: true}, shape{Passed: true}),
		vary("", proxies, shape{Clients: 1}, shape{Clients: 1000}, shape{Clients: 10_000}, shape{Cores: 2}, shape{Cores: 2, Passed: true}),
	)
	keyVariations = slices.Concat(
		vary("", proxies, shape{Missing: true}, shape{Body: 100 * kb, Missing: true}, shape{Body: 100, Keys: 100_000}),
		vary("", nil, shape{Body: 100, Keys: 1_000_000}, shape{Body: 100, Keys: 5_000_000}, shape{Body: 100, Keys: 5_000_000, Missing: true}),
	)
	featureVariations = slices.Concat(
		vary("", nginxAlone, shape{Routes: 1000}, shape{Logged: true}),
		vary("", nil, shape{Purging: true}, shape{Sample: "0.01"}, shape{Sample: "1"}),
	)
)

// widthScenario has a contest of its own for each variation, so that only its servers run.
func widthScenario(name, title string, variations []variation) scenario {
	sc := scenario{name: name, title: title, path: "/small", maxRounds: 5}
	for _, v := range variations {
		sc.rows = append(sc.rows, v.rows()...)
	}
	sc.run = func(ctx context.Context, c contest) (string, error) {
		t := table{{"load", "requests / CPU s", "p99", "memory", "beside", "its requests / CPU s", "weir / that"}}
		for _, v := range variations {
			if label := strings.TrimPrefix(entrant{setup: v.setup}.String(), ", "); strings.Contains(label, c.only) {
				cells, err := v.measure(ctx, c)
				if err != nil {
					return "", err
				}
				log.Print(label, ": ", cells)
				t.add(append([]string{label}, cells...)...)
			}
		}
		return t.String(), nil
	}
	return sc
}

func (v variation) rows() []row {
	rows := []row{{subject, v.setup}}
	for _, peer := range v.peers {
		rows = append(rows, row{peer, v.setup})
	}
	if v.peers == nil {
		rows = append(rows, row{subject, setup{}})
	}
	return rows
}

// measure returns weir's figures, and those of the best other row.
func (v variation) measure(ctx context.Context, c contest) ([]string, error) {
	c.scenario.rows, c.scenario.Cache, c.scenario.hits, c.scenario.Crowded = v.rows(), !v.Passed, !v.Passed, v.Clients > 1000
	c.entrants = c.scenario.entrants(c.servers)
	if len(c.entrants) < 2 || c.entrants[0].name != subject {
		return nil, fmt.Errorf("-servers must have weir and one of %v", v.peers)
	}
	if v.Cores > 1 {
		c.rig = c.shared()
	}
	if v.Clients > 1000 { // Or the turn would be mostly connecting.
		c.duration *= 5
	}
	results, err := c.compare(ctx)
	if err != nil {
		return nil, err
	}
	weir := results[0]
	best := slices.MaxFunc(results[1:], func(a, b result) int { return cmp.Compare(a.median().perCPUSecond, b.median().perCPUSecond) })
	m, beside := weir.median(), strings.Replace(best.name, subject, "the plain load", 1)
	return []string{
		thousands(m.perCPUSecond), latency(m.p99Millis), mebibytes(m.memoryMiB), beside, thousands(best.median().perCPUSecond), times(weir.over(best)),
	}, nil
}

// fillKeys asks for each of a site's keys in turn.
func (r *rig) fillKeys(ctx context.Context, s site) error {
	before, err := originServed(ctx, s.Origin)
	for served := before; err == nil && served-before < s.Keys; {
		s.firstKey = max(1, served-before-2*s.clients()) // The last requests of a run are cut off.
		if _, err = r.load(ctx, s, 2*warmUp); err == nil {
			served, err = originServed(ctx, s.Origin)
		}
	}
	return err
}

const purgesEvery, tagsInPurge = time.Millisecond, 10

// keepPurging purges tags that no entry has, each once, until ctx ends.
func keepPurging(ctx context.Context, s site) error {
	api := s.apiPoster(ctx)
	for due := time.Tick(purgesEvery); ; <-due {
		tags := make([]string, tagsInPurge)
		for i := range tags {
			tags[i] = rand.Text()
		}
		body, _ := json.Marshal(map[string][]string{"tags": tags}) // Strings always encode.
		if err := api.do(call{path: "/v1/purge", body: body}); ctx.Err() != nil {
			return nil //nolint:nilerr // The end has cut it off.
		} else if err != nil {
			return err
		}
	}
}

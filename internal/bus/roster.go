package bus

import (
	"maps"
	"slices"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/delivery"
	"github.com/weirproxy/weir/internal/topic"
)

// A roster is the groups at one time, with the configuration that they run under.
type roster struct {
	config *config.Config
	groups map[string]*group
	// unsettled says why the engine may not know the groups as they should be, if it may not. A message that
	// was taken then could miss one.
	unsettled error
	detached  route
	ahead     delivery.Load
	route     func(topic string) route // for commits alone
}

// A route is the groups that take a topic.
type route []*member

type member struct {
	group    *group
	topics   topic.Patterns
	limit    config.Backlog
	detached bool
	dedupes  bool
	backlog  backlog
}

func newRoster(cfg *config.Config, groups map[string]*group, unsettled error) *roster {
	r := &roster{config: cfg, groups: groups, unsettled: unsettled, ahead: aheadFor(len(groups))}
	var all route
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		s := groups[name].settings.Load()
		m := &member{
			group:    groups[name],
			topics:   s.Config.Topics,
			limit:    s.Config.MaxBacklog.Within(cfg.Bus),
			detached: s.Detached != "",
			dedupes:  s.Config.QoS == 2,
		}
		all = append(all, m)
		if m.detached {
			r.detached = append(r.detached, m)
		}
	}
	r.route = topic.Remember(all.matching)
	return r
}

func (r route) matching(name string) (to route) {
	for _, m := range r {
		if m.topics.Matches(name) {
			to = append(to, m)
		}
	}
	return to
}

func (r route) dedupes() bool {
	return slices.ContainsFunc(r, func(m *member) bool { return m.dedupes })
}

func (r route) isEmpty() bool {
	return !slices.ContainsFunc(r, func(m *member) bool { return !m.group.sated })
}

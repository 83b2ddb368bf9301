package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/template"
	"github.com/weirproxy/weir/internal/topic"
)

// MaxGroups is for those of the file and of the API together.
const MaxGroups = 1000

// MessageParams are the parameters in the templates that a message fills in.
var MessageParams = []string{"topic", "id", "key"}

// A Group gets a copy of each message that matches its topics, which its consumers share.
type Group struct {
	Topics    topic.Patterns     `yaml:"topics" schema:"required"` // patterns, in which * is one word and a final > is one or more
	Where     template.Condition `yaml:"where"`                    // an expression; other messages are skipped
	Transform template.Transform `yaml:"transform"`                // an expression whose value becomes the body
	QoS       int                `yaml:"qos" enum:"0,1,2"`         // 0 tries once, 1 at least once, and 2 also drops repeats
	Delivery

	// With these, weir is itself the consumer.
	Forward string    `yaml:"forward"` // the topic on which each message is published again
	Purge   []Outdate `yaml:"purge"`   // templates for the tags, and paths, to drop from the cache
	Refresh []Target  `yaml:"refresh"` // templates for the paths to fetch again
	Add     *Exists   `yaml:"add"`     // puts an id into a filter
}

func (g *Group) setDefaults() {
	g.Delivery.setDefaults()
	g.QoS = 1
}

// DrivesCache reports whether the group purges, refreshes or adds to a filter.
func (g *Group) DrivesCache() bool { return len(g.Purge)+len(g.Refresh) > 0 || g.Add != nil }

// IsPulled reports whether the group's consumers come for its messages.
func (g *Group) IsPulled() bool { return g.Push == nil && g.Forward == "" && !g.DrivesCache() }

// An Outdate names cached responses: by a path if it starts with /, and otherwise by a tag.
type Outdate struct {
	Tag  template.Template
	Path *Target
}

// UnmarshalText reads a tag or a path.
func (o *Outdate) UnmarshalText(text []byte) error {
	switch {
	case strings.HasPrefix(string(text), "/") && !strings.HasSuffix(string(text), "*"):
		o.Path = new(Target)
		return o.Path.UnmarshalText(text)
	case strings.TrimSpace(string(text)) == "" || strings.HasPrefix(string(text), "/") || strings.Contains(string(text), "://"):
		return fmt.Errorf(`%q is neither a tag such as "sku:{body.sku}" nor one path such as "/price/{body.sku}"`, text)
	}
	return o.Tag.UnmarshalText(text)
}

func (o Outdate) String() string {
	if o.Path != nil {
		return o.Path.String()
	}
	return o.Tag.String()
}

func (c *Config) checkGroups(r *report) {
	r.require(len(c.Groups) <= MaxGroups, "groups", "there are at most %d", MaxGroups)
	for name, g := range c.Groups {
		g.check(r, "groups."+name, c)
	}
	if loop := FindLoop(c.Groups); loop != nil {
		r.fault("groups."+loop[0]+".forward", "%v", loop)
	}
}

func (g *Group) check(r *report, path string, c *Config) {
	r.require(len(g.Topics) > 0, path+".topics", `name the topics that the group takes, such as order.created or "order.>"`)
	r.require(g.QoS >= 0 && g.QoS <= 2, path+".qos", "must be 0, 1 or 2")
	g.Delivery.check(r, path, c, g.Push != nil || len(g.Refresh) > 0)
	for key, given := range map[string]bool{"forward": g.Forward != "", "purge": len(g.Purge) > 0, "refresh": len(g.Refresh) > 0} {
		r.require(given || !r.has(path+"."+key), path+"."+key, "has no value")
	}
	if g.Forward != "" {
		err := topic.Check(g.Forward)
		r.require(err == nil, path+".forward", "%v", err)
		r.refuse(path, "cannot be combined with forward; use a second group", "push", "purge", "refresh", "add")
	} else if g.Push != nil {
		r.refuse(path, "cannot be combined with push; use a second group", "purge", "refresh", "add")
	}
	if g.QoS == 0 {
		r.refuse(path, "does nothing with qos 0, which tries once and takes no acks", "retry")
	}
	switch {
	case g.IsPulled() && g.QoS == 0:
		r.refuse(path, "does nothing where consumers pull with qos 0, which takes no acks", "lease", "concurrency")
	case !g.IsPulled() && g.Push == nil:
		r.refuse(path, "does nothing where weir itself is the consumer", "lease")
	}
	g.Add.check(r, path+".add", c.Filters)
	c.Bus.RabbitMQ.checkGroup(r, path, g)
	for key, templates := range g.templates() {
		checkFillable(r, path+key, "message", MessageParams, templates)
	}
}

// checkFillable finds the references that a message or a job has no value for.
func checkFillable(r *report, path, noun string, params []string, templates []template.Template) {
	for _, t := range templates {
		for _, ref := range t.Refs() {
			r.require(ref.Source == template.Body || ref.Source == template.Header && noun != "job" || ref.Source == template.Param && slices.Contains(params, ref.Name),
				path, "a %s has no %s; write {body.field} or one of {%s}", noun, ref, strings.Join(params, "}, {"))
		}
	}
}

// templates returns all of the group's, by their keys.
func (g *Group) templates() map[string][]template.Template {
	all := map[string][]template.Template{}
	if g.Push != nil {
		all[".push.path"] = g.Push.Path.Templates()
	}
	if g.Add != nil {
		all[".add.key"] = []template.Template{g.Add.Key}
	}
	for i, o := range g.Purge {
		all[index(".purge", i)] = []template.Template{o.Tag}
		if o.Path != nil {
			all[index(".purge", i)] = o.Path.Templates()
		}
	}
	for i, t := range g.Refresh {
		all[index(".refresh", i)] = t.Templates()
	}
	return all
}

// A Loop is the names of groups that each forward to the next, and the last to the first.
type Loop []string

func (l Loop) Error() string {
	return "messages would be forwarded in a loop: " + strings.Join(l, " → ") + " → " + l[0]
}

// FindLoop returns a loop among the groups, or nil. A group's where does not excuse one.
func FindLoop(groups map[string]*Group) Loop {
	forwarders := slices.DeleteFunc(slices.Sorted(maps.Keys(groups)), func(name string) bool { return groups[name].Forward == "" })
	cleared := map[string]bool{}
	var follow func(trail Loop, name string) Loop
	follow = func(trail Loop, name string) Loop {
		if i := slices.Index(trail, name); i >= 0 {
			return trail[i:]
		}
		for _, next := range forwarders {
			if !cleared[next] && groups[next].Topics.Matches(groups[name].Forward) {
				if loop := follow(append(trail, name), next); loop != nil {
					return loop
				}
			}
		}
		cleared[name] = true
		return nil
	}
	for _, name := range forwarders {
		if loop := follow(nil, name); loop != nil {
			return loop
		}
	}
	return nil
}

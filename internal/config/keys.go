package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/weirproxy/weir/client"
)

// ParseGroup reads a group's keys from JSON, and checks them as if they were in this file. Nothing in them is
// taken from the environment.
func (c *Config) ParseGroup(name string, keys []byte) (*Group, error) {
	return parseKeys(c, name, keys, (*Group).check)
}

// ParseQueue is the same for a queue.
func (c *Config) ParseQueue(name string, keys []byte) (*Queue, error) {
	return parseKeys(c, name, keys, (*Queue).check)
}

func parseKeys[T any](c *Config, name string, keys []byte, check func(*T, *report, string, *Config)) (*T, error) {
	if !nameSyntax.MatchString(name) {
		return nil, fmt.Errorf("%.200q is not a name; write up to 100 letters, digits, _, - and dots", name)
	}
	var value map[string]any
	decoder := json.NewDecoder(bytes.NewReader(keys))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return nil, errors.New("the body must be a JSON object")
	}
	for field := range reflect.TypeFor[client.GroupState]().Fields() { // so that a reply can be changed and put back
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		delete(value, key)
	}
	text, _ := yaml.Marshal(value) // JSON's values all encode
	root, err := parseYAML(text)
	if err != nil {
		return nil, err
	}
	g, d := new(T), newDecoder("")
	d.expand = func(text string) (string, error) { return text, nil }
	d.decode("keys", root, reflect.ValueOf(g).Elem())
	if len(d.faults) == 0 {
		check(g, d.report, "keys", c)
	}
	var faults []error
	for _, f := range d.faults {
		faults = append(faults, errors.New(strings.TrimPrefix(f.Key, "keys.")+": "+f.Message))
	}
	return g, errors.Join(faults...)
}

// Keys returns the group as the API shows it: with its defaults, and without its secret.
func (g *Group) Keys() client.GroupKeys {
	d := g.keys()
	k := client.GroupKeys{
		Topics: g.Topics.Strings(), Where: g.Where.String(), Transform: g.Transform.String(), QoS: new(g.QoS),
		Forward: g.Forward, Purge: texts(g.Purge), Refresh: texts(g.Refresh),
		Push: d.Push, Rate: d.Rate, Concurrency: d.Concurrency, Expires: d.Expires, MaxBacklog: d.MaxBacklog,
	}
	if g.Add != nil {
		k.Add = &client.FilterKey{Filter: g.Add.Filter, Key: g.Add.Key.String()}
	}
	if g.Push != nil || g.IsPulled() && g.QoS > 0 {
		k.Lease = d.Lease
	}
	if g.QoS > 0 {
		k.Retry = d.Retry
	}
	return k
}

// Keys is the same for a queue.
func (q *Queue) Keys() client.QueueKeys {
	k := q.keys()
	if q.Timeout > 0 {
		k.Timeout = Lifetime(q.Timeout).String()
	}
	return k
}

func (d *Delivery) keys() client.QueueKeys {
	k := client.QueueKeys{
		Concurrency: d.Concurrency, Lease: Lifetime(d.Lease).String(),
		Retry: &client.Retry{Attempts: d.Retry.Attempts, Backoff: Lifetime(d.Retry.Backoff).String(), MaxBackoff: Lifetime(d.Retry.MaxBackoff).String()},
	}
	if d.Push != nil {
		k.Push = &client.Push{Upstream: d.Push.Upstream, Path: d.Push.Path.String()}
		if d.Push.Secret != "" {
			k.Push.Secret = client.HiddenSecret
		}
	}
	if d.Rate.Amount > 0 {
		k.Rate = d.Rate.String()
	}
	if d.Expires > 0 {
		k.Expires = Lifetime(d.Expires).String()
	}
	if d.MaxBacklog.Count > 0 {
		k.MaxBacklog = d.MaxBacklog.Count
	} else if d.MaxBacklog.Size > 0 {
		k.MaxBacklog = d.MaxBacklog.String()
	}
	return k
}

func texts[T fmt.Stringer](all []T) (list []string) {
	for _, item := range all {
		list = append(list, item.String())
	}
	return list
}

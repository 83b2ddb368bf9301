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
	if !nameSyntax.MatchString(name) {
		return nil, fmt.Errorf("%.200q is not a group's name; write up to 100 letters, digits, _, - and dots", name)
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
	g, d := new(Group), newDecoder("")
	d.expand = func(text string) (string, error) { return text, nil }
	if d.decode("group", root, reflect.ValueOf(g).Elem()); len(d.faults) == 0 {
		g.check(d.report, "group", c)
	}
	var faults []error
	for _, f := range d.faults {
		faults = append(faults, errors.New(strings.TrimPrefix(f.Key, "group.")+": "+f.Message))
	}
	return g, errors.Join(faults...)
}

// Keys returns the group as the API shows it: with its defaults, and without its secret.
func (g *Group) Keys() client.GroupKeys {
	k := client.GroupKeys{
		Topics: g.Topics.Strings(), Where: g.Where.String(), Transform: g.Transform.String(), QoS: new(g.QoS),
		Forward: g.Forward, Purge: texts(g.Purge), Refresh: texts(g.Refresh), Concurrency: g.Concurrency,
	}
	if g.Add != nil {
		k.Add = &client.FilterKey{Filter: g.Add.Filter, Key: g.Add.Key.String()}
	}
	if g.Push != nil {
		k.Push = &client.Push{Upstream: g.Push.Upstream, Path: g.Push.Path.String()}
		if g.Push.Secret != "" {
			k.Push.Secret = client.HiddenSecret
		}
	}
	if g.Rate.Amount > 0 {
		k.Rate = g.Rate.String()
	}
	if g.Push != nil || g.IsPulled() && g.QoS > 0 {
		k.Lease = Lifetime(g.Lease).String()
	}
	if g.Expires > 0 {
		k.Expires = Lifetime(g.Expires).String()
	}
	if g.QoS > 0 {
		k.Retry = &client.Retry{Attempts: g.Retry.Attempts, Backoff: Lifetime(g.Retry.Backoff).String(), MaxBackoff: Lifetime(g.Retry.MaxBackoff).String()}
	}
	if g.MaxBacklog.Count > 0 {
		k.MaxBacklog = g.MaxBacklog.Count
	} else if g.MaxBacklog.Size > 0 {
		k.MaxBacklog = g.MaxBacklog.String()
	}
	return k
}

func texts[T fmt.Stringer](all []T) (list []string) {
	for _, item := range all {
		list = append(list, item.String())
	}
	return list
}

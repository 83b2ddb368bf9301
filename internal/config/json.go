package config

import (
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v4"
)

// JSON is any YAML value, as JSON text, with its order and its digits kept.
type JSON string

func (d *decoder) decodeJSON(path string, n *yaml.Node) JSON {
	text, err := expand(strings.TrimSpace(n.Value))
	if n.Kind == yaml.ScalarNode && err == nil && strings.ContainsAny(text, "{[") && json.Valid([]byte(text)) {
		return JSON(text) // written as JSON already, in quotes
	}
	return JSON(d.appendJSON(nil, path, n, 0))
}

func (d *decoder) appendJSON(b []byte, path string, n *yaml.Node, depth int) []byte {
	n = d.resolve(path, n)
	if n == nil || depth > 100 {
		d.fault(path, "the value is too large or too deep")
		return b
	}
	separator := ""
	switch n.Kind {
	case yaml.MappingNode:
		b = append(b, '{')
		for _, p := range d.pairs(path, n, 0) {
			name, _ := json.Marshal(p.key) // a string always encodes
			b = append(append(append(b, separator...), name...), ':')
			b, separator = d.appendJSON(b, p.path, p.value, depth+1), ","
		}
		return append(b, '}')
	case yaml.SequenceNode:
		b = append(b, '[')
		for i, item := range n.Content {
			b, separator = d.appendJSON(append(b, separator...), index(path, i), item, depth+1), ","
		}
		return append(b, ']')
	}
	text, err := scalarJSON(n)
	d.require(err == nil, path, "%v", err)
	return append(b, text...)
}

func scalarJSON(n *yaml.Node) ([]byte, error) {
	if n.Style == 0 && json.Valid([]byte(n.Value)) {
		return []byte(n.Value), nil
	}
	var value any
	var err error
	if tag := n.ShortTag(); tag == "!!str" || tag == "!!timestamp" {
		value, err = expand(n.Value)
	} else {
		err = n.Decode(&value)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

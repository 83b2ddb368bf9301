package config

import (
	"cmp"
	"encoding"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

// maxValues stops a file whose aliases multiply without end.
const maxValues = 2_000_000

// A decoder fills a Config from YAML nodes. It goes on after a fault, to report them all.
type decoder struct {
	*report
	values int
	expand func(text string) (string, error)
}

func newDecoder(file string) *decoder {
	return &decoder{expand: expand, report: &report{file: file, lines: map[string]int{}, order: map[string]int{}, blank: map[string]bool{}, made: map[any]func() (any, error){}}}
}

func (d *decoder) decode(path string, n *yaml.Node, into reflect.Value) {
	if n = d.resolve(path, n); n == nil {
		return
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	if defaulted, ok := reflect.TypeAssert[interface{ setDefaults() }](into.Addr()); ok {
		defaulted.setDefaults()
	}
	switch keys := keysOf(into.Type()); {
	case into.Type() == reflect.TypeFor[JSON]():
		into.SetString(string(d.decodeJSON(path, n)))
	case n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null":
		d.blank[path] = true
	case into.Kind() == reflect.Slice:
		d.decodeList(path, n, into)
	case n.Kind == yaml.MappingNode && into.Kind() == reflect.Map:
		d.decodeNamed(path, n, into)
	case n.Kind == yaml.MappingNode && len(keys) > 0:
		d.decodeKeys(path, n, into, keys)
	case n.Kind == yaml.ScalarNode:
		d.lines[path] = cmp.Or(d.lines[path], n.Line)
		text, err := d.expand(n.Value)
		if file, ok := reflect.TypeAssert[listFile](into.Addr()); ok && err == nil {
			err = file.load(d.report, text)
		} else if err == nil {
			err = decodeScalar(text, into)
		}
		if err != nil {
			d.fault(path, "%v", err)
		}
	case into.Kind() == reflect.Map || len(keys) > 0:
		d.fault(path, "expected a map, not a list%s", keyHint(into.Type()))
	case n.Kind == yaml.MappingNode:
		d.fault(path, "expected one value, not a map; put quotes around a value that starts with {")
	default:
		d.fault(path, "expected one value, not a list; put quotes around a value that starts with [")
	}
}

// resolve follows an alias. It returns nil once the file has proved too large.
func (d *decoder) resolve(path string, n *yaml.Node) *yaml.Node {
	d.values++
	if d.values >= maxValues {
		if d.values == maxValues {
			d.fault(path, "the file expands to more than %d values", maxValues)
		}
		return nil
	}
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// decodeList takes a single value for a list of one.
func (d *decoder) decodeList(path string, n *yaml.Node, into reflect.Value) {
	items := n.Content
	if n.Kind != yaml.SequenceNode {
		items = []*yaml.Node{n}
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		at := index(path, i)
		d.lines[at] = item.Line
		if item.ShortTag() == "!!null" {
			d.fault(at, "the item is empty")
		}
		d.decode(at, item, into.Index(i))
	}
}

var nameSyntax = regexp.MustCompile(`^[\w.-]{1,100}$`)

func (d *decoder) decodeNamed(path string, n *yaml.Node, into reflect.Value) {
	into.Set(reflect.MakeMap(into.Type()))
	for i, p := range d.pairs(path, n, 0) {
		d.order[p.path] = i
		name := reflect.New(into.Type().Key()).Elem()
		name.SetString(p.key)
		switch checked := name.Addr().Interface().(type) {
		case *string:
			d.require(nameSyntax.MatchString(p.key), p.path, "a name is made of letters, digits, _, - and .")
		case encoding.TextUnmarshaler:
			err := checked.UnmarshalText([]byte(p.key))
			d.require(err == nil, p.path, "%v", err)
		}
		value := reflect.New(into.Type().Elem()).Elem()
		d.decode(p.path, p.value, value)
		into.SetMapIndex(name, value)
	}
}

// asideKey matches the top-level keys that are not for weir: those that hold anchors, and a JSON file's link to its schema.
var asideKey = regexp.MustCompile(`^(x-.*|\$schema)$`)

func hasAnchor(n *yaml.Node) bool { return n.Anchor != "" || slices.ContainsFunc(n.Content, hasAnchor) }

func (d *decoder) decodeKeys(path string, n *yaml.Node, into reflect.Value, keys map[string][]int) {
	for _, p := range d.pairs(path, n, 0) {
		if into.Type() == reflect.TypeFor[Config]() && asideKey.MatchString(p.key) {
			d.require(p.key == "$schema" || hasAnchor(p.value), p.path, "unknown key; one that starts with x- is only for YAML's anchors, and this has none")
			continue
		}
		if i, known := keys[p.key]; known {
			d.decode(p.path, p.value, into.FieldByIndex(i))
		} else if strings.Contains(p.key, "\u00a0") {
			d.fault(p.path, "the line has a no-break space, as text from a web page may; type a plain one")
		} else if _, ofCache := keysOf(reflect.TypeFor[RouteCache]())[p.key]; ofCache {
			d.fault(p.path, "unknown key; it belongs under a route's cache")
		} else {
			d.fault(p.path, "unknown key; %s", suggest(p.key, slices.Sorted(maps.Keys(keys))))
		}
	}
}

// keysOf maps a struct's keys to its fields, and to those of a struct that it embeds.
func keysOf(t reflect.Type) map[string][]int {
	if t.Kind() != reflect.Struct {
		return nil
	}
	keys := map[string][]int{}
	for _, field := range reflect.VisibleFields(t) {
		if key := field.Tag.Get("yaml"); key != "" {
			keys[key] = field.Index
		}
	}
	return keys
}

type pair struct {
	key, path string
	line      int
	value     *yaml.Node
}

// pairs returns a map's own keys, and then those that it merges in with "<<".
func (d *decoder) pairs(path string, n *yaml.Node, depth int) []pair {
	var all []pair
	var merged []*yaml.Node
	seen := map[string]int{}
	for item := range slices.Chunk(n.Content, 2) {
		key, value := item[0], item[1]
		p := pair{key.Value, strings.TrimPrefix(path+"."+key.Value, "."), key.Line, value}
		d.lines[p.path] = p.line
		switch {
		case p.key == "<<" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case p.key == "<<":
			merged = append(merged, value)
		case seen[p.key] != 0:
			d.fault(p.path, "already set on line %d", seen[p.key])
		default:
			all, seen[p.key] = append(all, p), p.line
		}
	}
	for _, source := range merged {
		if source = d.resolve(path, source); source == nil {
			break
		}
		if source.Kind != yaml.MappingNode || depth > 16 {
			d.fault(path, "<< must name other maps")
			break
		}
		for _, p := range d.pairs(path, source, depth+1) {
			if seen[p.key] == 0 {
				all, seen[p.key] = append(all, p), p.line
			}
		}
	}
	for _, p := range all {
		d.lines[p.path] = p.line
	}
	return all
}

func decodeScalar(text string, into reflect.Value) (err error) {
	switch v := into.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		err = v.UnmarshalText([]byte(text))
	case *string:
		*v = text
	case *bool:
		*v, err = parseBool(text)
	case *time.Duration:
		*v, err = parseDuration(text)
	case *int:
		if *v, err = strconv.Atoi(text); err != nil {
			err = fmt.Errorf("%q is not a whole number", text)
		}
	case *float64:
		if *v, err = strconv.ParseFloat(text, 64); err != nil {
			err = fmt.Errorf("%q is not a number", text)
		}
	default:
		err = fmt.Errorf("expected a map of key: value, with a space after each colon%s", keyHint(into.Type()))
	}
	return err
}

func keyHint(t reflect.Type) string {
	if keys := keysOf(t); len(keys) > 0 {
		return "; its keys are " + strings.Join(slices.Sorted(maps.Keys(keys)), ", ")
	}
	return ""
}

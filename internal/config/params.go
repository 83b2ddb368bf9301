package config

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weirproxy/weir/internal/route"
)

// Params are the checks on a route's parameters, by name. One that the pattern lacks is in the query.
type Params map[ParamName]*Param

// A ParamName is any text, since a query's names may hold brackets and more.
type ParamName string

// Of returns the names of a request's parameters: the pattern's, and then the query's, sorted.
func (params Params) Of(pattern route.Pattern) []string {
	names := slices.Clone(pattern.Params)
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if !slices.Contains(pattern.Params, string(name)) {
			names = append(names, string(name))
		}
	}
	return names
}

// A Param says which values one parameter may have.
type Param struct {
	Type    ParamType `yaml:"type"`    // the kind of value
	Pattern Whole     `yaml:"pattern"` // a regular expression for the whole decoded value
	Enum    []string  `yaml:"enum"`    // the values that it may have
	// Min and Max bound a number's value, or a string's length.
	Min      float64 `yaml:"min"`
	Max      float64 `yaml:"max"`
	Default  *string `yaml:"default"`  // the value if the query has none
	Required bool    `yaml:"required"` // whether a request must have it
	// Repeat lets a query have it more than once.
	Repeat bool `yaml:"repeat"`

	list bool // a value is a batch's ids, each of which is checked
}

func (p *Param) setDefaults() { p.Type, p.Min, p.Max = paramTypes["string"], math.Inf(-1), math.Inf(1) }

// UnmarshalText reads the short form, a type alone.
func (p *Param) UnmarshalText(text []byte) error { return p.Type.UnmarshalText(text) }

func (p *Param) check(r *report, path string, inPath bool) {
	r.require(p.Min <= p.Max, path+".min", "is more than max")
	r.require(!p.Type.sizeless || !r.has(path+".min") && !r.has(path+".max"), path, "min and max are for numbers and strings")
	r.require(!inPath || p.Default == nil && !p.Repeat, path, "default and repeat are for the query, and this parameter is in the path")
	r.require(len(p.Enum) > 0 || !r.has(path+".enum"), path+".enum", "is empty")
	for i, value := range p.Enum {
		err := p.Check(value)
		r.require(err == nil, index(path+".enum", i), "%v", err)
	}
	if p.Default != nil {
		r.require(!p.Required, path+".required", "a parameter with a default is never missing")
		err := p.Check(*p.Default)
		r.require(err == nil, path+".default", "%v", err)
	}
}

// Check returns what is wrong with a value, without quoting it.
func (p *Param) Check(value string) error {
	if !p.list {
		return p.checkOne(value)
	}
	for id := range strings.SplitSeq(value, ",") {
		if err := p.checkOne(id); err != nil {
			return err
		}
	}
	return nil
}

func (p *Param) checkOne(value string) error {
	size, ok := p.Type.measure(value)
	switch {
	case !ok:
		return errors.New("must be " + p.Type.noun)
	case size < p.Min:
		return fmt.Errorf("must be at least %s%s", strconv.FormatFloat(p.Min, 'f', -1, 64), p.Type.unit)
	case size > p.Max:
		return fmt.Errorf("must be at most %s%s", strconv.FormatFloat(p.Max, 'f', -1, 64), p.Type.unit)
	case p.Enum != nil && !slices.Contains(p.Enum, value):
		return errors.New("must be one of " + strings.Join(p.Enum, ", "))
	case p.Pattern.compiled != nil && !p.Pattern.compiled.MatchString(value):
		return errors.New("must match " + p.Pattern.text)
	}
	return nil
}

// A ParamType is a kind of value.
type ParamType struct {
	noun, unit string
	sizeless   bool
	measure    func(value string) (size float64, ok bool)
}

var (
	numberSyntax = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][+-]?\d+)?$`)
	uuidSyntax   = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

	paramTypes = map[string]ParamType{
		"string": {noun: "UTF-8 text", unit: " characters long", measure: func(v string) (float64, bool) {
			return float64(utf8.RuneCountInString(v)), utf8.ValidString(v)
		}},
		"int": {noun: "a whole number", measure: func(v string) (float64, bool) {
			n, err := strconv.ParseInt(v, 10, 64)
			return float64(n), err == nil && v[0] != '+'
		}},
		"number": {noun: "a number", measure: func(v string) (float64, bool) {
			n, err := strconv.ParseFloat(v, 64)
			return n, err == nil && numberSyntax.MatchString(v)
		}},
		"bool": {noun: "true, false, 1 or 0", sizeless: true, measure: func(v string) (float64, bool) {
			return 0, v == "true" || v == "false" || v == "1" || v == "0"
		}},
		"uuid": {noun: "a UUID", sizeless: true, measure: func(v string) (float64, bool) { return 0, uuidSyntax.MatchString(v) }},
	}
)

// UnmarshalText reads a type's name.
func (t *ParamType) UnmarshalText(text []byte) error {
	found, ok := paramTypes[strings.ToLower(string(text))]
	if !ok {
		return fmt.Errorf("%q is not a type; the types are %s", text, strings.Join(slices.Sorted(maps.Keys(paramTypes)), ", "))
	}
	*t = found
	return nil
}

// A Whole is a regular expression for a whole value.
type Whole struct {
	text     string
	compiled *regexp.Regexp
}

// UnmarshalText compiles the expression.
func (w *Whole) UnmarshalText(text []byte) (err error) {
	w.text = string(text)
	if _, err = regexp.Compile(w.text); err == nil { // or "a)|(b" would escape the anchors
		w.compiled, err = regexp.Compile(`\A(?:` + w.text + `)\z`)
	}
	return err
}

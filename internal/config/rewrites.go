package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/route"
	"github.com/weirproxy/weir/internal/template"
)

// A Target is the path that a route asks its upstream for, and perhaps the query.
type Target struct {
	Path, Query template.Template
	HasQuery    bool
}

// UnmarshalText reads a target.
func (t *Target) UnmarshalText(text []byte) error {
	var l Location // which escapes what a URL cannot hold
	if !strings.HasPrefix(string(text), "/") || strings.Contains(string(text), "#") || l.UnmarshalText(text) != nil {
		return fmt.Errorf("%q is not a path; write one such as /v2/prices/{sku}", text)
	}
	path, query, hasQuery := strings.Cut(l.Target, "?")
	t.HasQuery = hasQuery
	if err := errors.Join(t.Path.UnmarshalText([]byte(path)), t.Query.UnmarshalText([]byte(query))); err != nil {
		return err
	}
	return route.CheckPath(strings.Join(t.Path.Literals(), "x"))
}

func (t Target) String() string {
	if t.HasQuery {
		return t.Path.String() + "?" + t.Query.String()
	}
	return t.Path.String()
}

// Templates returns those of the path and the query.
func (t Target) Templates() []template.Template { return []template.Template{t.Path, t.Query} }

// Headers are a route's changes to header fields, on the way in and on the way out.
type Headers struct {
	Request  Edits `yaml:"request"`  // what the upstream is sent
	Response Edits `yaml:"response"` // what the client is sent
}

// Edits are the changes to one header.
type Edits struct {
	Set    map[Token]template.Template `yaml:"set"`    // fields' names, each with a template for its value
	Remove Globs                       `yaml:"remove"` // names, each with at most one *
}

var controls = regexp.MustCompile(`[\x00-\x08\x0a-\x1f\x7f]`)

func (e Edits) check(r *report, path string) {
	seen := map[string]bool{}
	for name, value := range e.Set {
		at, lower := path+".set."+string(name), strings.ToLower(string(name))
		checkEditable(r, at, string(name))
		r.require(!strings.Contains(lower, "*"), at, "this is not a field's name")
		r.require(!seen[lower], at, "is set twice, in different letter case")
		r.require(!controls.MatchString(value.String()), at, "a field's value is one line of text")
		seen[lower] = true
	}
	for i, name := range e.Remove {
		at := index(path+".remove", i)
		checkEditable(r, at, string(name))
		r.require(httpguts.ValidHeaderFieldName(string(name)), at, "%q is not a field's name", name)
	}
}

func checkEditable(r *report, path, name string) {
	r.require(!strings.EqualFold(name, "Host"), path, "Host is set by the upstream's host")
	r.require(!isFraming(name), path, "%s says how the message is sent, which is for weir to say", name)
}

func isFraming(name string) bool {
	return exchange.Field{Name: name}.IsAny("Connection", "Content-Length", "Content-Encoding", "Keep-Alive", "TE", "Trailer", "Transfer-Encoding", "Upgrade")
}

// A Token is the name of a header field or a method.
type Token string

// UnmarshalText reads a token.
func (t *Token) UnmarshalText(text []byte) error {
	*t = Token(text)
	if !httpguts.ValidHeaderFieldName(string(text)) {
		return fmt.Errorf("%q is not the name of a header field or method", text)
	}
	return nil
}

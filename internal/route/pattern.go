// Package route decides which route a request belongs to, and what its path means.
package route

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Pattern is "[METHOD ][host]/path", as in net/http's ServeMux, with literal text allowed around
// a parameter.
type Pattern struct {
	Method string
	Host   string
	Params []string // names, in the order that a match gives their values

	text     string
	segments []segment
}

// Everything is the pattern "/".
var Everything = Pattern{text: "/", segments: []segment{{kind: subtree}}}

type segmentKind uint8

const (
	literal segmentKind = iota // prefix alone; empty for the end of a path that ends in a slash
	param                      // prefix, at least one character, suffix
	rest                       // all that is left, as a parameter
	subtree                    // all that is left
)

type segment struct {
	kind           segmentKind
	prefix, suffix string
}

var (
	methodSyntax = regexp.MustCompile(`^[A-Z][A-Z_-]*$`)
	paramSyntax  = regexp.MustCompile(`^([^{}]*)\{([A-Za-z_][A-Za-z0-9_]*)(\.\.\.)?\}([^{}]*)$`)
)

func (p Pattern) String() string { return p.text }

// Path returns the pattern without its method and host.
func (p Pattern) Path() string { return p.text[strings.IndexByte(p.text, '/'):] }

// UnmarshalText parses a pattern.
func (p *Pattern) UnmarshalText(text []byte) error {
	words := strings.Fields(string(text))
	*p = Pattern{}
	if len(words) == 2 {
		p.Method, words = strings.ToUpper(words[0]), words[1:]
	}
	if len(words) != 1 || !strings.Contains(words[0], "/") || p.Method != "" && !methodSyntax.MatchString(p.Method) {
		return fmt.Errorf("%q is not a pattern; write one such as \"GET /price/{sku}\"", text)
	}
	p.text = strings.TrimSpace(p.Method + " " + words[0])
	host, path, _ := strings.Cut(words[0], "/")
	p.Host = strings.ToLower(host)
	if host != "" && (!ValidHost(host) || Hostname(host) != host) {
		return fmt.Errorf("%q is not a host name; leave out any scheme, port or wildcard", host)
	}
	if strings.Contains(path, "?") {
		return errors.New("a pattern matches the path alone; leave out the query")
	}
	if err := CheckPath("/" + path); err != nil {
		return err
	}
	parts := strings.Split(path, "/")
	for i, part := range parts {
		if err := p.addSegment(part, i == len(parts)-1); err != nil {
			return err
		}
	}
	return nil
}

func (p *Pattern) addSegment(text string, last bool) error {
	unescape := func(s string) string { return string(appendUnescaped(nil, s, "")) }
	var s segment
	switch m := paramSyntax.FindStringSubmatch(text); {
	case text == "" && last:
		s.kind = subtree
	case text == "":
		return errors.New("the path has an empty segment")
	case text == "{$}" && last:
	case strings.HasPrefix(text, "*") || strings.HasSuffix(text, "*") || text[0] == ':':
		return fmt.Errorf("%q is not a wildcard here; write {name} for one segment, or end with / for a subtree", text)
	case !strings.ContainsAny(text, "{}"):
		s.prefix = unescape(text)
	case m == nil:
		return fmt.Errorf("%q is not a segment; write one {name} in it, with any text around it", text)
	case slices.Contains(p.Params, m[2]):
		return fmt.Errorf("the parameter {%s} appears twice", m[2])
	case m[3] == "":
		s, p.Params = segment{param, unescape(m[1]), unescape(m[4])}, append(p.Params, m[2])
	case last && m[1]+m[4] == "":
		s.kind, p.Params = rest, append(p.Params, m[2])
	default:
		return fmt.Errorf("{%s...} must be the whole last segment", m[2])
	}
	p.segments = append(p.segments, s)
	return nil
}

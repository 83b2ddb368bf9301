package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Glob is a name in which one * stands for any text.
type Glob string

// UnmarshalText reads a glob.
func (g *Glob) UnmarshalText(text []byte) error {
	*g = Glob(text)
	if len(text) == 0 || strings.Count(string(text), "*") > 1 {
		return fmt.Errorf("%q is not a name with at most one *", text)
	}
	return nil
}

// Match reports whether name fits the glob.
func (g Glob) Match(name string) bool {
	prefix, suffix, wild := strings.Cut(string(g), "*")
	if !wild {
		return name == prefix
	}
	rest, ok := strings.CutPrefix(name, prefix)
	return ok && strings.HasSuffix(rest, suffix)
}

// Globs is a list of globs.
type Globs []Glob

// Match reports whether name fits any of the globs.
func (globs Globs) Match(name string) bool {
	return slices.ContainsFunc(globs, func(g Glob) bool { return g.Match(name) })
}

// A MediaRange is a glob over media types, in lower case.
type MediaRange Glob

var mediaSyntax = regexp.MustCompile(`^(\*/)?\*$|^[\w.+-]+/([\w.+-]+|[\w.+-]*\*[\w.+-]*)$`)

// UnmarshalText reads a media range.
func (m *MediaRange) UnmarshalText(text []byte) error {
	if !mediaSyntax.Match(text) {
		return fmt.Errorf("%q is not a media type; write one such as application/json or text/*", text)
	}
	*m = MediaRange(strings.TrimPrefix(strings.ToLower(string(text)), "*/"))
	return nil
}

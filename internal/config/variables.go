package config

import (
	"cmp"
	"os"
	"slices"
	"strings"
)

// shortestSecret keeps a port or a flag from being found in all manner of text.
const shortestSecret = 6

// concealer returns what puts the names of a file's variables back in place of their values.
func concealer(text []byte) *strings.Replacer {
	var names, pairs []string
	for _, m := range variable.FindAllSubmatch(text, -1) {
		if name := string(m[1]); len(os.Getenv(name)) >= shortestSecret {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(len(os.Getenv(b)), len(os.Getenv(a))) })
	for _, name := range names {
		pairs = append(pairs, os.Getenv(name), "${"+name+"}")
	}
	return strings.NewReplacer(pairs...)
}

// Conceal returns text without the values of the file's variables, any of which may be a secret.
func (c *Config) Conceal(text string) string {
	if c.concealer == nil {
		return text
	}
	return c.concealer.Replace(text)
}

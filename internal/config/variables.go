package config

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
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

var variable = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)(:-[^}]*)?\}`)

// expand replaces ${VAR} and ${VAR:-default}. "$${" stands for "${".
func expand(text string) (expanded string, err error) {
	expanded = variable.ReplaceAllStringFunc(text, func(written string) string {
		m := variable.FindStringSubmatch(written)
		value, set := os.LookupEnv(m[1])
		switch {
		case written == "$${":
			return "${"
		case value == "" && m[2] != "":
			return m[2][len(":-"):]
		case !set:
			err = fmt.Errorf("the environment variable %s is not set; set it, or write ${%[1]s:-default}", m[1])
		}
		return value
	})
	return expanded, err
}

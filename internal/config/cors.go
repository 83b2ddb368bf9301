package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// CORS says which other sites' pages may call a route.
type CORS struct {
	Origins []Origin `yaml:"origins" schema:"required"` // such as https://shop.example.com, https://*.example.com or "*"
	// Methods narrows those that the route takes, and Headers the fields that a page may send.
	Methods []Token `yaml:"methods"`
	Headers []Token `yaml:"headers"`
	// Expose are the response fields that a page may read.
	Expose      []Token       `yaml:"expose"`
	Credentials bool          `yaml:"credentials"` // whether a page may send cookies
	MaxAge      time.Duration `yaml:"max_age"`     // how long a browser remembers a preflight
}

func (c *CORS) setDefaults() {
	c.Expose, c.MaxAge = []Token{"Retry-After", "Weir-Degraded"}, 10*time.Minute
}

func (c *CORS) check(r *report, path string) {
	if c == nil {
		return
	}
	r.require(len(c.Origins) > 0, path+".origins", `name at least one, such as https://shop.example.com or "*"`)
	r.require(!c.Credentials || !slices.Contains(c.Origins, "*") && !slices.Contains(c.Origins, "null"), path+".credentials",
		"any site could then act as the user; name the origins")
}

// An Origin is a glob over sites' origins, in lower case.
type Origin Glob

var originSyntax = regexp.MustCompile(`^(\*|null|[a-z][a-z\d+.-]*://(\*\.[\w.-]+(:\d+)?|([\w.-]+|\[[\da-f:]+\])(:\d+|:\*)?))$`)

// UnmarshalText reads an origin, and spells it as browsers do.
func (o *Origin) UnmarshalText(text []byte) error {
	origin := strings.TrimSuffix(strings.ToLower(string(text)), "/")
	if !originSyntax.MatchString(origin) {
		return fmt.Errorf(`%q is not an origin; write one such as https://shop.example.com, https://*.example.com or "*"`, text)
	}
	scheme, _, _ := strings.Cut(origin, ":")
	*o = Origin(strings.TrimSuffix(origin, map[string]string{"http": ":80", "https": ":443"}[scheme]))
	return nil
}

package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/topic"
)

// API is the listener for operators, publishers and consumers.
type API struct {
	Listen Address `yaml:"listen"` // as host:port or unix:/path
	// Token is the bearer token that may do anything. Empty means WEIR_TOKEN, or else one kept in the data folder.
	Token  string            `yaml:"token"`
	Tokens map[string]*Grant `yaml:"tokens"` // narrower ones, by name
}

// A Grant is a token that may do only what it lists.
type Grant struct {
	Name    string
	Token   Secret         `yaml:"token" schema:"required"` // the bearer token
	Publish topic.Patterns `yaml:"publish"`                 // patterns of the topics that it may publish on
	// Subscribe is for the live broadcast.
	Subscribe topic.Patterns `yaml:"subscribe"`
	// Consume names groups and queues, and Enqueue queues.
	Consume []string `yaml:"consume"`
	Enqueue []string `yaml:"enqueue"`
}

func (a *API) check(r *report) {
	checkToken(r, "api.token", a.Token)
	r.require(!bareVariable.MatchString(a.Token), "api.token", "a variable needs braces, as in ${WEIR_TOKEN}")
	owners := map[Secret]string{Secret(a.Token): "api.token"}
	for _, name := range slices.Sorted(maps.Keys(a.Tokens)) {
		g, path := a.Tokens[name], "api.tokens."+name
		checkToken(r, path+".token", string(g.Token))
		r.require(g.Token != "", path+".token", `give the token, such as "${SHOP_TOKEN}"`)
		r.require(g.Token == "" || owners[g.Token] == "", path+".token", "is the same as %s", owners[g.Token])
		r.require(len(g.Publish)+len(g.Subscribe)+len(g.Consume)+len(g.Enqueue) > 0, path, "may do nothing; add publish, subscribe, consume or enqueue")
		for key, names := range map[string][]string{".consume": g.Consume, ".enqueue": g.Enqueue} {
			for i, name := range names {
				r.require(nameSyntax.MatchString(name), index(path+key, i), "%q is not a group's name or a queue's", name)
			}
		}
		g.Name, owners[g.Token] = name, path
	}
}

func checkToken(r *report, path, token string) {
	r.require(!strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }), path, "a token is printable ASCII without spaces")
}

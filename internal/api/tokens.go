package api

import (
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/problem"
)

// Tokens are those that the API takes, by their digests, so that the time a look-up takes says nothing about any.
// The operators' own has no grant.
type Tokens map[[sha256.Size]byte]*config.Grant

// NewTokens returns the operators' token with the narrow ones.
func NewTokens(operators string, narrow map[string]*config.Grant) Tokens {
	tokens := Tokens{sha256.Sum256([]byte(operators)): nil}
	for _, grant := range narrow { // after it, so that one who is given the same gets no more by that
		tokens[sha256.Sum256([]byte(grant.Token))] = grant
	}
	return tokens
}

// A rule says whether a narrow token may make a call. A call that has none needs no token.
type rule struct {
	allows func(*call) bool
	whom   string // for the document
}

var (
	operators = &rule{func(*call) bool { return false }, "Only the operators' token may call this."}
	anyToken  = &rule{func(*call) bool { return true }, "Any token may call this."}
	consumers = &rule{func(c *call) bool { return slices.Contains(c.grant.Consume, c.Params[0]) }, tokensWhose("`consume` lists the name").whom}
)

// tokensWhose leaves the check to the handler.
func tokensWhose(condition string) *rule {
	return &rule{anyToken.allows, "The operators' token may call this, and a narrow one whose " + condition + "."}
}

func (a *API) authorize(c *call, may *rule) error {
	if may == nil {
		return nil
	}
	if err := a.identify(c); err != nil {
		c.resp.Header.Add("WWW-Authenticate", `Bearer realm="weir"`)
		return err
	}
	if c.grant != nil && !may.allows(c) {
		return problem.New(http.StatusForbidden, "the token may not make this call")
	}
	return nil
}

// identify sets the call's grant.
func (a *API) identify(c *call) error {
	scheme, token, _ := strings.Cut(c.Header.Get("Authorization"), " ")
	grant, known := a.node.Tokens()[sha256.Sum256(append(c.Scratch.Tail(), strings.TrimSpace(token)...))]
	c.grant = grant
	if !known || !strings.EqualFold(scheme, "Bearer") {
		return problem.New(http.StatusUnauthorized, "the bearer token is missing or wrong")
	}
	return nil
}

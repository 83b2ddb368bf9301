package api

import (
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/config"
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

// A rule says whether a narrow token may make a call.
type rule func(call) bool

func operators(call) bool   { return false }
func consumers(c call) bool { return slices.Contains(c.grant.Consume, c.name()) }

// anyToken leaves it to the handler.
func anyToken(call) bool { return true }

func (a api) guard(may rule, h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		grant, known := a.node.Tokens()[sha256.Sum256([]byte(strings.TrimSpace(token)))]
		switch c := (call{w, r, grant}); {
		case !known || !strings.EqualFold(scheme, "Bearer"):
			w.Header().Set("WWW-Authenticate", `Bearer realm="weir"`)
			c.fail(refuse(http.StatusUnauthorized, "the bearer token is missing or wrong"))
		case grant != nil && !may(c):
			c.fail(refuse(http.StatusForbidden, "the token may not make this call"))
		default:
			if err := h(c); err != nil {
				c.fail(err)
			}
		}
	}
}

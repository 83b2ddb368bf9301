package guard

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/token"
)

type auth struct {
	header string
	tokens *token.Verifier
	keys   digests
}

// Only digests are compared, so the time that it takes says nothing about any key.
type digests map[[sha256.Size]byte]bool

func newAuth(cfg *config.Auth, keep *Keep) *auth {
	if cfg == nil {
		return nil
	}
	a := &auth{header: string(cfg.Header)}
	a.keys = kept(keep, fmt.Sprint("keys", sha256.Sum256(fmt.Appendf(nil, "%q", cfg.Keys))), func() digests {
		keys := make(digests, len(cfg.Keys))
		for _, key := range cfg.Keys {
			keys[sha256.Sum256([]byte(withoutBearer(strings.TrimSpace(string(key)))))] = true
		}
		return keys
	})
	if jwt := cfg.JWT; jwt != nil {
		var published *token.KeySet
		if jwt.JWKS != "" {
			published = kept(keep, fmt.Sprint("jwks ", jwt.JWKS, " ", jwt.Refresh), func() *token.KeySet { return token.Watch(jwt.JWKS, jwt.Refresh) })
		}
		a.tokens = token.NewVerifier(jwt, published)
	}
	return a
}

func (a *auth) check(req *exchange.Request) error {
	if a == nil {
		return nil
	}
	req.Credential = a.header
	given, fields := "", 0
	for value := range req.Header.Values(a.header) {
		given, fields = value, fields+1
	}
	credential := withoutBearer(given)
	if credential == given && a.tokens != nil && strings.EqualFold(a.header, "Authorization") {
		credential = ""
	}
	switch {
	case fields > 1: // the origin might believe another than weir did
		return a.refuse(a.header + " is given more than once")
	case credential == "" && a.tokens != nil:
		return a.refuse("a bearer token is needed in " + a.header)
	case credential == "":
		return a.refuse("a key is needed in " + a.header)
	case a.tokens != nil:
		return a.tokens.Verify(req, credential)
	case !a.keys[sha256.Sum256(append(req.Scratch.Tail(), credential...))]:
		return a.refuse("the key in " + a.header + " is not known")
	}
	return nil
}

func withoutBearer(value string) string {
	if exchange.HasPrefixFold(value, "Bearer ") {
		return exchange.Trim(value[len("Bearer "):])
	}
	return value
}

func (a *auth) refuse(detail string) error {
	challenge := "Bearer"
	if a.tokens == nil && !strings.EqualFold(a.header, "Authorization") {
		challenge = `ApiKey header="` + a.header + `"`
	}
	return exchange.Unauthorized(challenge, detail)
}

// Package token verifies JSON Web Tokens, with a key of the configuration's or those that an issuer
// publishes.
package token

import (
	"encoding/base64"
	"errors"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/maypok86/otter/v2"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

// A Verifier judges tokens by one route's rules. It is safe for concurrent use.
type Verifier struct {
	parser    *jwt.Parser
	leeway    time.Duration
	key       any     // the only one, if none are published
	published *KeySet // or nil
	// A signature costs several times what a hit does, and a client sends one token many times.
	verified *otter.Cache[string, verified]
}

type verified struct {
	claims string
	until  time.Time
	by     *keys
}

const verifiedMemory = 8 << 20

// NewVerifier returns a verifier. published is the set at cfg.JWKS, if there is one.
func NewVerifier(cfg *config.JWT, published *KeySet) *Verifier {
	v := &Verifier{leeway: cfg.Leeway, key: cfg.PublicKey.Key, published: published}
	algorithms := []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}
	if cfg.Secret != "" {
		v.key, algorithms = []byte(cfg.Secret), []string{"HS256", "HS384", "HS512"}
	}
	v.parser = jwt.NewParser(jwt.WithValidMethods(algorithms), jwt.WithExpirationRequired(), jwt.WithStrictDecoding(),
		jwt.WithLeeway(cfg.Leeway), jwt.WithIssuer(cfg.Issuer), jwt.WithAudience(cfg.Audience...))
	v.verified = otter.Must(&otter.Options[string, verified]{
		MaximumWeight: verifiedMemory,
		Weigher:       func(token string, v verified) uint32 { return uint32(128 + len(token) + len(v.claims)) },
		Executor:      func(upkeep func()) { upkeep() },
	})
	return v
}

// Verify checks a token and gives the request its claims.
func (v *Verifier) Verify(req *exchange.Request, token string) error {
	known := v.published.current()
	if seen, ok := v.verified.GetIfPresent(token); ok && seen.by == known && req.Start.Before(seen.until) {
		req.Claims = seen.claims
		return nil
	}
	expires, err := v.parse(token, known)
	if v.published != nil && errors.Is(err, errNoKey) {
		if known, err = v.published.newer(req); err != nil {
			return err
		}
		expires, err = v.parse(token, known)
	}
	if err != nil {
		return refusal(err)
	}
	claims, _ := base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1]) // the parser has done the same
	req.Claims = string(claims)
	v.verified.Set(strings.Clone(token), verified{req.Claims, expires.Add(v.leeway), known})
	return nil
}

var (
	errNoKey    = errors.New("no key fits")
	errCritical = errors.New("a critical extension")
)

func (v *Verifier) parse(token string, known *keys) (expires time.Time, err error) {
	asked := false
	claims := jwt.MapClaims{}
	_, err = v.parser.ParseWithClaims(token, claims, func(t *jwt.Token) (any, error) {
		if t.Header["crit"] != nil { // RFC 7515, 4.1.11
			return nil, errCritical
		}
		asked = true
		if v.published == nil {
			return v.key, nil
		}
		return known.fitting(t), nil
	})
	switch {
	case err == nil:
		at, _ := claims.GetExpirationTime() // it is required
		return at.Time, nil
	case asked && !errors.Is(err, jwt.ErrTokenInvalidClaims):
		err = errNoKey
	}
	return expires, err
}

var faults = []struct {
	err    error
	detail string
}{
	{errNoKey, "the token's signature is not by a known key"},
	{jwt.ErrTokenSignatureInvalid, "the token's algorithm is not accepted"},
	{jwt.ErrTokenExpired, "the token has expired"},
	{jwt.ErrTokenNotValidYet, "the token is not valid yet"},
	{jwt.ErrTokenInvalidAudience, "the token is for another audience"},
	{jwt.ErrTokenInvalidIssuer, "the token is from another issuer"},
	{jwt.ErrTokenRequiredClaimMissing, "the token lacks exp, or the aud or iss that the route wants"},
}

// refusal quotes nothing from the token.
func refusal(err error) error {
	const challenge = `Bearer error="invalid_token"`
	for _, fault := range faults {
		if errors.Is(err, fault.err) {
			return exchange.Unauthorized(challenge, fault.detail)
		}
	}
	return exchange.Unauthorized(challenge, "the token is malformed")
}

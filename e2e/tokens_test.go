package e2e

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"
)

// bearer returns an Authorization field. A nil claim is left out.
func bearer(t *testing.T, method jwt.SigningMethod, key any, id string, more jwt.MapClaims) string {
	t.Helper()
	claims := jwt.MapClaims{"sub": "ann", "aud": "shop", "iss": "id", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, more)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	token := jwt.NewWithClaims(method, claims)
	token.Header["kid"] = id
	signed, err := token.SignedString(key)
	must(t, err)
	return "Authorization: Bearer " + signed
}

// expect sends a GET, and wants its response to match each pattern.
func (w *weir) expect(t *testing.T, target, field string, patterns ...string) {
	t.Helper()
	got, err := exchange(w.addr, http.MethodGet, target, "", []string{field})
	must(t, err)
	for _, pattern := range patterns {
		if !matches(pattern, got) {
			t.Errorf("%s: no %#q in\n%s", target, pattern, got)
		}
	}
}

func echoBackend(t *testing.T) string {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s user=%s token=%t", r.RequestURI, r.Header.Get("X-User"), r.Header.Get("Authorization") != "")
	}))
	t.Cleanup(backend.Close)
	return backend.URL
}

func TestTokensAreVerifiedBeforeTheCache(t *testing.T) {
	t.Parallel()
	public, private, _ := ed25519.GenerateKey(nil)
	der, _ := x509.MarshalPKIXPublicKey(public)
	keyFile, keyPEM := filepath.Join(t.TempDir(), "key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})
	must(t, os.WriteFile(keyFile, keyPEM, 0o600))
	w := startWeir(t, `
upstreams: {app: {servers: [%q]}}
routes:
  shared: {match: /shared, upstream: app, cache: {ttl: 1h}, auth: &auth {jwt: {secret: sesame, audience: shop, issuer: id}}}
  me:
    match: /me
    upstream: app
    auth: *auth
    path: /users/{jwt.sub}
    headers: {request: {set: {X-User: "{jwt.https://id.test/org.name}"}}}
    cache: {ttl: 1h}
    limits: {key: "{jwt.sub}", rate: 2/h}
  uncached: {match: /uncached, upstream: app, auth: {jwt: {public_key: %q}}}
`, echoBackend(t), keyFile)
	signed := func(claims jwt.MapClaims) string {
		return bearer(t, jwt.SigningMethodHS256, []byte("sesame"), "", claims)
	}

	w.expect(t, "/shared", signed(nil), `\A200`, "token=false")
	w.expect(t, "/shared", signed(jwt.MapClaims{"sub": "bob"}), "; hit", "^Vary: Authorization$")
	for field, detail := range map[string]string{
		"X-None: 1":                                                                 "token is needed",
		"Authorization: Basic YTpi":                                                 "token is needed",
		"Authorization: Bearer not.a.jwt":                                           "malformed",
		signed(jwt.MapClaims{"exp": 1}):                                             "expired",
		signed(jwt.MapClaims{"exp": nil}):                                           "lacks exp",
		signed(jwt.MapClaims{"aud": nil}):                                           "lacks",
		signed(jwt.MapClaims{"aud": "x"}):                                           "another audience",
		signed(jwt.MapClaims{"iss": "x"}):                                           "another issuer",
		signed(jwt.MapClaims{"nbf": 4e9}):                                           "not valid yet",
		bearer(t, jwt.SigningMethodHS256, []byte("guess"), "", nil):                 "not by a known key",
		bearer(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "", nil): "algorithm",
	} {
		w.expect(t, "/shared", field, `\A401`, "^Www-Authenticate: Bearer", detail)
	}

	ann := signed(jwt.MapClaims{"https://id.test/org": map[string]any{"name": "a\r\nb"}})
	w.expect(t, "/me", ann, "^/users/ann user=a%0D%0Ab ")
	w.expect(t, "/me", signed(jwt.MapClaims{"sub": "b/ob"}), "^/users/b%2Fob user= ")
	w.expect(t, "/me", ann, "^/users/ann ", "; hit")
	w.expect(t, "/me", signed(nil), `\A429`)

	w.expect(t, "/uncached", bearer(t, jwt.SigningMethodEdDSA, private, "", nil), "token=true")
	w.expect(t, "/uncached", bearer(t, jwt.SigningMethodHS256, keyPEM, "", nil), `\A401`)

	brief := signed(jwt.MapClaims{"exp": time.Now().Add(2 * time.Second).Unix()})
	w.expect(t, "/shared", brief, `\A200`)
	if !eventually(func() bool {
		got, _ := exchange(w.addr, http.MethodGet, "/shared", "", []string{brief})
		return strings.Contains(got, "expired")
	}) {
		t.Error("a token that was verified once never expires")
	}
}

func TestSigningKeysRotate(t *testing.T) {
	t.Parallel()
	old, _ := rsa.GenerateKey(rand.Reader, 2048)
	next, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	var published atomic.Pointer[jose.JSONWebKey]
	var fetches atomic.Int32
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if fetches.Add(1); published.Load() == nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"keys": []any{map[string]string{"kty": "new"}, published.Load()}})
	}))
	defer issuer.Close()
	publish := func(id string, key crypto.Signer) { published.Store(&jose.JSONWebKey{KeyID: id, Key: key.Public()}) }
	w := startWeir(t, "upstreams: {app: {servers: [%q]}}\nroutes: {all: {match: /, upstream: app, auth: {jwt: {jwks: %q}}}}",
		echoBackend(t), issuer.URL)
	first, second := bearer(t, jwt.SigningMethodRS256, old, "old", nil), bearer(t, jwt.SigningMethodES256, next, "next", nil)

	w.expect(t, "/", first, `\A503`, "^Retry-After")
	publish("old", old)
	w.expect(t, "/", first, `\A200`)
	publish("next", next)
	w.expect(t, "/", second, `\A200`)
	w.expect(t, "/", first, `\A401`)

	published.Store(nil)
	_, err := w.call(http.MethodPost, "/v1/reload", "")
	must(t, err)
	before := fetches.Load()
	for i := range 50 {
		w.expect(t, "/", bearer(t, jwt.SigningMethodES256, next, fmt.Sprint("made-up-", i), nil), `\A401`)
	}
	if n := fetches.Load() - before; n > 5 {
		t.Errorf("made-up key ids caused %d fetches", n)
	}
	w.expect(t, "/", bearer(t, jwt.SigningMethodES256, next, "next", jwt.MapClaims{"sub": "bob"}), `\A200`)
}

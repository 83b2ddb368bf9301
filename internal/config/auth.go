package config

import (
	"cmp"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Auth says what a route's clients must present: a JWT, or one of some keys.
type Auth struct {
	JWT      *JWT             `yaml:"jwt"`
	Keys     []Secret         `yaml:"keys"`      // the API keys
	KeysFile ListFile[Secret] `yaml:"keys_file"` // a file with one on each line
	// Header is the field that carries it.
	Header Token `yaml:"header"`
}

// JWT says which tokens are good. It has one of JWKS, PublicKey and Secret.
type JWT struct {
	JWKS string `yaml:"jwks"` // the URL of the issuer's key set
	// Refresh is how often JWKS is fetched.
	Refresh   time.Duration `yaml:"refresh"`
	PublicKey PublicKey     `yaml:"public_key"` // a PEM file, for the RS, PS and ES algorithms and EdDSA
	Secret    Secret        `yaml:"secret"`     // for HS256, HS384 and HS512
	// Audience lists names of which a token must have one.
	Audience []string `yaml:"audience"`
	Issuer   string   `yaml:"issuer"` // what iss must be
	// Leeway is allowed for clocks that differ.
	Leeway time.Duration `yaml:"leeway"`
}

func (j *JWT) setDefaults() { j.Refresh = time.Minute }

func (a *Auth) check(r *report, path string) {
	if a == nil {
		return
	}
	a.Keys = a.KeysFile.with(a.Keys)
	r.require(!strings.EqualFold(string(a.Header), "Host") && !isFraming(string(a.Header)), path+".header", "%s cannot carry a credential", a.Header)
	r.requireOne(path, "jwt", "keys", "keys_file")
	if a.JWT == nil {
		a.Header = cmp.Or(a.Header, "X-Api-Key")
		return
	}
	a.Header = cmp.Or(a.Header, "Authorization")
	a.JWT.check(r, path+".jwt")
}

func (j *JWT) check(r *report, path string) {
	r.requireOne(path, "jwks", "public_key", "secret")
	if r.has(path + ".jwks") {
		u, err := url.Parse(j.JWKS)
		r.require(err == nil && u.Host != "" && (u.Scheme == "https" || u.Scheme == "http"), path+".jwks",
			"write a URL such as https://id.example.com/.well-known/jwks.json")
	}
	r.require(j.JWKS != "" || !r.has(path+".refresh"), path+".refresh", "needs jwks")
	r.require(j.Refresh >= time.Second, path+".refresh", "must be at least 1s")
	// A variable that is set to nothing must not turn a check off.
	r.require(j.Issuer != "" || !r.has(path+".issuer"), path+".issuer", "is empty")
	r.require(!slices.Contains(j.Audience, "") && (len(j.Audience) > 0 || !r.has(path+".audience")), path+".audience", "is empty")
}

// A Secret is text that no error quotes.
type Secret string

// UnmarshalText reads a secret.
func (s *Secret) UnmarshalText(text []byte) error {
	switch *s = Secret(text); {
	case strings.TrimSpace(string(text)) == "":
		return errors.New("the secret is empty")
	case bareVariable.Match(text):
		return errors.New("a variable needs braces, as in ${SECRET}")
	}
	return nil
}

// A PublicKey is the RSA, ECDSA or Ed25519 key in a PEM file.
type PublicKey struct {
	Key crypto.PublicKey
}

// UnmarshalText reads the file that name names.
func (k *PublicKey) UnmarshalText(name []byte) error {
	content, err := readPEM(string(name))
	if err != nil {
		return err
	}
	if block, _ := pem.Decode(content); block != nil {
		k.Key, err = x509.ParsePKIXPublicKey(block.Bytes)
	}
	if k.Key == nil || err != nil {
		return fmt.Errorf("%s does not start with a PEM block of type PUBLIC KEY", name)
	}
	return nil
}

package certs

import (
	"crypto/tls"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/acme"
)

// The kinds of challenge (RFC 8737; RFC 8555, 8.3).
const (
	overTLS  = "tls-alpn-01"
	overHTTP = "http-01"
)

// challenges are the answers that CAs are about to ask for.
type challenges struct {
	certificates sync.Map // by domain
	texts        sync.Map // by path
}

func (c *challenges) offer(client *acme.Client, challenge *acme.Challenge, domain string) (withdraw func(), err error) {
	if challenge.Type == overTLS {
		cert, err := client.TLSALPN01ChallengeCert(challenge.Token, domain)
		if err != nil {
			return nil, err
		}
		return lend(&c.certificates, domain, &cert), nil
	}
	text, err := client.HTTP01ChallengeResponse(challenge.Token)
	if err != nil {
		return nil, err
	}
	return lend(&c.texts, client.HTTP01ChallengePath(challenge.Token), text), nil
}

func lend(to *sync.Map, key string, answer any) (withdraw func()) {
	to.Store(key, answer)
	return func() { to.CompareAndDelete(key, answer) }
}

// settingsFor returns the settings that answer a CA's handshake, or nil for any other.
func (c *challenges) settingsFor(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	if slices.Contains(hello.SupportedProtos, acme.ALPNProto) {
		if cert, ok := c.certificates.Load(strings.ToLower(hello.ServerName)); ok {
			return &tls.Config{Certificates: []tls.Certificate{*cert.(*tls.Certificate)}, NextProtos: []string{acme.ALPNProto}}, nil
		}
	}
	return nil, nil
}

// Answer returns the text that a CA expects at this target, if one does.
func (s *Store) Answer(target string) (string, bool) {
	if strings.HasPrefix(target, "/.well-known/acme-challenge/") {
		if text, ok := s.challenges.texts.Load(target); ok {
			return text.(string), true
		}
	}
	return "", false
}

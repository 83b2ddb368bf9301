package certs

import (
	"crypto/tls"
	"slices"
	"strings"
	"time"
)

// An index finds certificates by name, in the order of the configuration. It does not change.
type index struct {
	all     []*tls.Certificate
	byName  map[string][]*tls.Certificate
	awaited map[string]*order // the domains that have no certificate yet
}

func (s *Store) reindex() {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := &index{byName: map[string][]*tls.Certificate{}, awaited: map[string]*order{}}
	for _, src := range s.sources {
		cert := src.current.Load()
		if cert == nil {
			next.awaited[src.order.domain] = src.order
			continue
		}
		next.all = append(next.all, cert)
		for _, name := range namesOf(cert) {
			name = strings.ToLower(name)
			next.byName[name] = append(next.byName[name], cert)
		}
	}
	s.index.Store(next)
}

func namesOf(cert *tls.Certificate) []string {
	if len(cert.Leaf.DNSNames) == 0 {
		return []string{cert.Leaf.Subject.CommonName}
	}
	return cert.Leaf.DNSNames
}

// named returns the certificates for a name, and then those for its wildcard.
func (x *index) named(name string) []*tls.Certificate {
	_, parent, _ := strings.Cut(name, ".")
	return slices.Concat(x.byName[name], x.byName["*."+parent])
}

// firstOrderWait is how long a handshake waits for a certificate that is being ordered for the first time.
const firstOrderWait = 5 * time.Second

// choose returns the first certificate for the name that the client can use. A name that has none
// gets the default.
func (s *Store) choose(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	name, x := strings.ToLower(hello.ServerName), s.index.Load()
	if order := x.awaited[name]; order != nil && len(x.named(name)) == 0 {
		select {
		case <-order.tried:
		case <-time.After(firstOrderWait):
		}
		x = s.index.Load()
	}
	candidates := x.named(name)
	if name == "" || len(candidates) == 0 {
		candidates = x.all
	}
	abilities := *hello
	abilities.ServerName = "" // or the default would be unfit for that reason alone
	for _, cert := range candidates {
		if len(candidates) == 1 || abilities.SupportsCertificate(cert) == nil {
			return cert, nil
		}
	}
	return nil, nil // the client is told that its name is not known here
}

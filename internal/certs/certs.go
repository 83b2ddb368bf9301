// Package certs holds the certificates that clients are shown, and keeps them current: those from
// files as the files change, and those from a CA by ordering and renewing them.
package certs

import (
	"context"
	"crypto/tls"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/config"
)

// A Store outlives reloads. Apply and Close must not run side by side.
type Store struct {
	folder     string // for what comes from CAs
	index      atomic.Pointer[index]
	challenges challenges
	accounts   sync.Mutex // so that two first orders do not each make a key

	mu      sync.Mutex
	sources []*source
}

// A source is where one certificate comes from. A goroutine keeps it current until stop is called.
type source struct {
	current atomic.Pointer[tls.Certificate] // nil until a CA has issued one
	order   *order                          // nil for files
	stop    func()
}

// New returns an empty store, which keeps what it gets from CAs in folder.
func New(folder string) *Store {
	s := &Store{folder: folder}
	s.reindex()
	return s
}

// Settings returns TLS settings that follow the store.
func (s *Store) Settings() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		// For TLS 1.2, those that HTTP/2 allows (RFC 9113, 9.2.2).
		CipherSuites: []uint16{
			tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
			tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
			tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
		},
		DynamicRecordSizingDisabled: true,
		GetCertificate:              s.choose,
		GetConfigForClient:          s.challenges.settingsFor,
	}
}

// Apply replaces the certificates. An order whose settings stay is not interrupted.
func (s *Store) Apply(items []config.Certificate) {
	old := s.sources
	var next []*source
	for _, item := range items {
		if item.ACME == nil {
			next = append(next, s.watch(item))
			continue
		}
		for _, domain := range item.ACME.Domains {
			if i := slices.IndexFunc(old, func(src *source) bool { return src.order.is(domain, item.ACME) }); i >= 0 {
				next = append(next, old[i])
				old[i].order.hurry()
			} else {
				next = append(next, s.subscribe(domain, item.ACME))
			}
		}
	}
	s.mu.Lock()
	s.sources = next
	s.mu.Unlock()
	s.reindex()
	for _, src := range old {
		if !slices.Contains(next, src) {
			src.stop()
		}
	}
}

// Close stops watching and renewing.
func (s *Store) Close() { s.Apply(nil) }

func (src *source) start(keepCurrent func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { keepCurrent(ctx) })
	src.stop = func() {
		cancel()
		running.Wait()
	}
}

func (s *Store) replace(src *source, cert *tls.Certificate) {
	src.current.Store(cert)
	s.reindex()
	slog.Info("serving a new certificate", "names", namesOf(cert), "expires", cert.Leaf.NotAfter)
}

// FirstExpiry returns when the first of the certificates expires, or the zero time if there are none.
func (s *Store) FirstExpiry() (first time.Time) {
	for _, cert := range s.index.Load().all {
		if first.IsZero() || cert.Leaf.NotAfter.Before(first) {
			first = cert.Leaf.NotAfter
		}
	}
	return first
}

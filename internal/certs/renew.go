package certs

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/crypto/acme"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
)

// An order is a standing one: it keeps one domain in certificates from one CA.
type order struct {
	store  *Store
	domain string
	ca     *config.ACME
	folder folder
	tried  chan struct{} // closed once the first attempt is over
	wake   chan struct{}
}

func (o *order) is(domain config.Domain, ca *config.ACME) bool {
	return o != nil && o.domain == string(domain) && o.ca.Directory == ca.Directory && o.ca.Email == ca.Email && o.ca.CA.Equal(ca.CA)
}

// hurry ends the wait after a failure, whose cause the operator may have just removed.
func (o *order) hurry() {
	clock.Nudge(o.wake)
}

// subscribe returns a source that starts with the certificate of an earlier run, if there is one.
func (s *Store) subscribe(domain config.Domain, ca *config.ACME) *source {
	o := &order{
		store: s, domain: string(domain), ca: ca, folder: folderFor(s.folder, ca.Directory),
		tried: make(chan struct{}), wake: make(chan struct{}),
	}
	src := &source{order: o}
	src.current.Store(o.folder.certificate(o.domain))
	src.start(func(ctx context.Context) { o.keep(ctx, src) })
	return src
}

const (
	firstRetry = time.Second
	// retryChallenge is the least wait after a failed challenge, of which CAs allow only a few an hour.
	retryChallenge = 5 * time.Minute
	longestWait    = time.Hour
)

func (o *order) keep(ctx context.Context, src *source) {
	tried := sync.OnceFunc(func() { close(o.tried) })
	defer tried()
	for wait, retry := time.Duration(0), firstRetry; clock.Sleep(ctx, min(wait, longestWait), o.wake); tried() {
		if wait = untilRenewal(src.current.Load()); wait > 0 {
			retry = firstRetry
			continue
		}
		err := o.renew(ctx, src)
		if err == nil || ctx.Err() != nil {
			continue
		}
		if errors.As(err, new(*acme.AuthorizationError)) {
			retry = max(retry, retryChallenge)
		}
		wait, retry = retry, min(2*retry, longestWait)
		slog.Error("cannot obtain a certificate", "domain", o.domain, "retry_in", wait, "error", err)
	}
}

func (o *order) renew(ctx context.Context, src *source) error {
	cert, err := o.obtain(ctx)
	if err != nil {
		return err
	}
	o.store.replace(src, cert)
	if untilRenewal(cert) <= 0 {
		return errors.New("the new one is already due for renewal; is this machine's clock right?")
	}
	return nil
}

// untilRenewal returns how long it is until only a third of the certificate's life is left.
func untilRenewal(cert *tls.Certificate) time.Duration {
	if cert == nil {
		return 0
	}
	return time.Until(cert.Leaf.NotAfter) - cert.Leaf.NotAfter.Sub(cert.Leaf.NotBefore)/3
}

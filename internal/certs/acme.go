package certs

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"golang.org/x/crypto/acme"
)

const attemptTimeout = 2 * time.Minute

// obtain has the CA issue a certificate (RFC 8555, 7.4), and saves it.
func (o *order) obtain(ctx context.Context) (*tls.Certificate, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: o.ca.CA.Pool()}}
	defer transport.CloseIdleConnections()
	client := &acme.Client{DirectoryURL: o.ca.Directory, UserAgent: "weir", HTTPClient: &http.Client{Transport: transport, Timeout: 30 * time.Second}}
	if err := o.signIn(ctx, client); err != nil {
		return nil, fmt.Errorf("account: %w", err)
	}
	placed, err := o.place(ctx, client)
	if err != nil {
		return nil, err
	}
	key := newKey()
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: []string{o.domain}}, key)
	if err != nil {
		return nil, err
	}
	chain, _, err := client.CreateCertFromOrder(ctx, placed, request, true)
	if err != nil {
		return nil, err
	}
	text := encode(key, chain...)
	cert, err := tls.X509KeyPair(text, text)
	if err != nil {
		return nil, err
	}
	if err := o.folder.save(o.domain+".pem", text); err != nil {
		slog.Error("cannot save the certificate, so a restart will order another", "domain", o.domain, "error", err)
	}
	return &cert, nil
}

func (o *order) signIn(ctx context.Context, client *acme.Client) (err error) {
	o.store.accounts.Lock()
	client.Key, err = o.folder.accountKey()
	o.store.accounts.Unlock()
	if err != nil {
		return err
	}
	account := new(acme.Account)
	if o.ca.Email != "" {
		account.Contact = []string{"mailto:" + o.ca.Email}
	}
	if _, err = client.Register(ctx, account, acme.AcceptTOS); errors.Is(err, acme.ErrAccountAlreadyExists) {
		_, err = client.UpdateReg(ctx, account) // the address may have changed
	}
	return err
}

// place returns an order that is ready to be issued. A failed challenge spoils its order, so each kind
// of challenge gets a new one.
func (o *order) place(ctx context.Context, client *acme.Client) (*acme.Order, error) {
	var failures error
	for _, kind := range []string{overTLS, overHTTP} {
		placed, err := client.AuthorizeOrder(ctx, acme.DomainIDs(o.domain))
		if err != nil {
			return nil, errors.Join(failures, err)
		}
		if err = o.prove(ctx, client, placed, kind); err == nil {
			return client.WaitOrder(ctx, placed.URI)
		}
		failures = errors.Join(failures, fmt.Errorf("%s: %w", kind, err))
	}
	return nil, failures
}

// prove shows the CA that the domain leads here, unless it knows that already.
func (o *order) prove(ctx context.Context, client *acme.Client, placed *acme.Order, kind string) error {
	if len(placed.AuthzURLs) == 0 {
		return nil
	}
	authorization, err := client.GetAuthorization(ctx, placed.AuthzURLs[0]) // one for each domain
	if err != nil || authorization.Status == acme.StatusValid {
		return err
	}
	i := slices.IndexFunc(authorization.Challenges, func(c *acme.Challenge) bool { return c.Type == kind })
	if i < 0 {
		return errors.New("the CA does not offer this challenge")
	}
	withdraw, err := o.store.challenges.offer(client, authorization.Challenges[i], o.domain)
	if err != nil {
		return err
	}
	defer withdraw()
	if _, err := client.Accept(ctx, authorization.Challenges[i]); err != nil {
		return err
	}
	_, err = client.WaitAuthorization(ctx, authorization.URI)
	return err
}

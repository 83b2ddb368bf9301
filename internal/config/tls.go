package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
)

// UpstreamTLS says how an upstream's https servers are verified.
type UpstreamTLS struct {
	// CA replaces the system's roots.
	CA Roots `yaml:"ca"`
	// ServerName is the name to ask for and verify, in place of the URL's.
	ServerName string `yaml:"server_name"`
}

// Equal reports whether both verify alike.
func (t UpstreamTLS) Equal(other UpstreamTLS) bool {
	return t.ServerName == other.ServerName && t.CA.Equal(other.CA)
}

// Client returns the settings for connections to one server.
func (t UpstreamTLS) Client(server ServerURL) *tls.Config {
	name, _, _ := net.SplitHostPort(server.Addr) // ServerURL has joined them
	return &tls.Config{
		RootCAs:            t.CA.pool,
		ServerName:         cmp.Or(t.ServerName, name),
		NextProtos:         []string{"http/1.1"},
		ClientSessionCache: tls.NewLRUClientSessionCache(1),
	}
}

// Roots are the certificates in a PEM file.
type Roots struct {
	pool *x509.CertPool
}

// Pool returns the certificates, or nil for the system's.
func (r Roots) Pool() *x509.CertPool { return r.pool }

// Equal reports whether both hold the same certificates.
func (r Roots) Equal(other Roots) bool { return r.pool.Equal(other.pool) }

// UnmarshalText reads the file that text names.
func (r *Roots) UnmarshalText(text []byte) error {
	pem, err := readPEM(string(text))
	if err != nil {
		return err
	}
	if r.pool = x509.NewCertPool(); !r.pool.AppendCertsFromPEM(pem) {
		return fmt.Errorf("%s holds no PEM certificate", text)
	}
	return nil
}

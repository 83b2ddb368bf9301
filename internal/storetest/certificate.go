package storetest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// A Certificate is for 127.0.0.1 and store.test. It is its own CA, and serves clients as well.
type Certificate struct {
	CertFile, KeyFile string
	pair              tls.Certificate
}

// NewCertificate makes a certificate and writes its PEM files.
func NewCertificate(t testing.TB) *Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "store"}, DNSNames: []string{"store.test"}, IPAddresses: []net.IP{net.ParseIP(loopback)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	dir := t.TempDir()
	c := &Certificate{CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem")}
	must(t, os.WriteFile(c.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	must(t, os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	c.pair, err = tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	must(t, err)
	return c
}

// Client returns settings that trust the certificate, and show it.
func (c *Certificate) Client() *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(c.pair.Leaf)
	return &tls.Config{RootCAs: roots, ServerName: loopback, Certificates: []tls.Certificate{c.pair}}
}

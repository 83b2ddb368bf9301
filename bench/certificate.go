package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"time"
)

// identity is the certificate that every server presents in this run.
var identity = newCertificate()

type certificate struct {
	pem   string // With its key.
	roots *x509.CertPool
}

func newCertificate() certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(24 * time.Hour)}
	template.Subject.CommonName = "bench"
	public := pem.EncodeToMemory(&pem.Block{
		Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)),
	})
	private := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(public)
	return certificate{string(public) + string(private), roots}
}

// must is for calls whose arguments are fixed, so that only a bug makes them fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

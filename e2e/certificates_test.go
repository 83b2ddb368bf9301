package e2e

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"os"
	"time"
)

// A pair is a self-signed certificate and its key, as PEM.
type pair struct{ cert, key []byte }

// newPair returns a certificate for these names. Tests tell it from others by its label.
func newPair(label string, names ...string) pair {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return pairWith(key, label, names...)
}

func pairWith(key crypto.Signer, label string, names ...string) pair {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: label}, DNSNames: names, NotAfter: time.Now().Add(time.Hour)}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(certErr, keyErr); err != nil {
		panic(err)
	}
	return pair{
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
	}
}

// save writes path.pem and path.key.
func (p pair) save(path string) error {
	return errors.Join(os.WriteFile(path+".pem", p.cert, 0o600), os.WriteFile(path+".key", p.key, 0o600))
}

var shopPair = newPair("shop", "shop.test")

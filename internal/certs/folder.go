package certs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/datadir"
)

// A folder holds the account with one CA, and its certificates. Each CA has its own, so that a
// certificate from a staging CA is not served once the real one is named.
type folder string

var unfitForName = regexp.MustCompile(`[^\w.-]+`)

func folderFor(parent, directory string) folder {
	return folder(filepath.Join(parent, unfitForName.ReplaceAllString(strings.TrimPrefix(directory, "https://"), "_")))
}

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// certificate returns the saved certificate for a domain, or nil.
func (f folder) certificate(domain string) *tls.Certificate {
	name := f.path(domain + ".pem")
	if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	cert, err := config.Certificate{Cert: name}.Read()
	if err != nil {
		slog.Warn("cannot use the saved certificate, so another is ordered", "error", err)
	}
	return cert
}

// accountKey returns the saved key, and makes one if there is none.
func (f folder) accountKey() (crypto.Signer, error) {
	const name = "account.key"
	text, err := os.ReadFile(f.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		key := newKey()
		return key, f.save(name, encode(key))
	}
	if err != nil {
		return nil, err
	}
	if block, _ := pem.Decode(text); block != nil {
		if key, err := x509.ParseECPrivateKey(block.Bytes); err == nil {
			return key, nil
		}
	}
	return nil, fmt.Errorf("%s holds no EC key; remove it, and weir opens a new account", f.path(name))
}

// save replaces a file whole or not at all.
func (f folder) save(name string, text []byte) error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	return datadir.WriteFile(f.path(name), text)
}

func newKey() *ecdsa.PrivateKey {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // it cannot fail for this curve
	return key
}

// encode returns a key and its certificates as PEM.
func encode(key *ecdsa.PrivateKey, chain ...[]byte) []byte {
	der, _ := x509.MarshalECPrivateKey(key) // nor can this
	text := pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})
	for _, cert := range chain {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})...)
	}
	return text
}

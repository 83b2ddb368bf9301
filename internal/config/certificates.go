package config

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/mail"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/idna"
)

// A Certificate is one item of tls: a pair of files, or domains for which a CA issues certificates.
type Certificate struct {
	// Cert is a PEM file with the certificate, and then its intermediates.
	Cert string `yaml:"cert"`
	// Key is a PEM file with the private key. Empty means that Cert holds it too.
	Key  string `yaml:"key"`
	ACME *ACME  `yaml:"acme"`

	// Loaded is what the files held when [Source.Load] read them.
	Loaded *tls.Certificate
}

// ACME says where certificates are ordered (RFC 8555), and for what.
type ACME struct {
	Domains []Domain `yaml:"domains" schema:"required"` // the names to order certificates for
	// Email is where the CA may send notices.
	Email     string `yaml:"email"`
	Directory string `yaml:"directory"` // the URL of the CA's directory
	// CA replaces the system's roots for connections to the directory.
	CA Roots `yaml:"ca"`
}

func (a *ACME) setDefaults() { a.Directory = "https://acme-v02.api.letsencrypt.org/directory" }

// A Domain is a host name as a TLS client sends it: in ASCII and lower case.
type Domain string

var domainSyntax = idna.New(idna.MapForLookup(), idna.VerifyDNSLength(true))

// UnmarshalText reads a domain.
func (d *Domain) UnmarshalText(text []byte) error {
	name, err := domainSyntax.ToASCII(strings.TrimSuffix(string(text), "."))
	switch {
	case bytes.HasPrefix(text, []byte("*.")):
		return errors.New("a CA issues a wildcard only through DNS; list each name, or give cert and key")
	case err != nil || net.ParseIP(name) != nil:
		return fmt.Errorf("%q is not a domain; write one such as shop.example.com", text)
	}
	*d = Domain(name)
	return nil
}

func (c *Config) checkTLS(r *report) {
	if i := slices.IndexFunc(c.Listen, func(l Listener) bool { return l.TLS }); i >= 0 {
		r.require(len(c.TLS) > 0, index("listen", i),
			"%s needs a certificate; add tls with cert and key or with acme, or give --tls-cert and --tls-key", c.Listen[i])
	} else {
		r.require(len(c.TLS) == 0, "tls", "no listener uses it; add an address such as https://0.0.0.0:443 to listen, or to --listen if that is given")
	}
	ordered := map[Domain]bool{}
	for i, item := range c.TLS {
		if path := index("tls", i); item.ACME == nil {
			r.require(item.Cert != "", path, "give cert and key, or acme")
		} else {
			r.require(item.Cert+item.Key == "", path, "give cert and key, or acme; for both, make tls a list of two items")
			item.ACME.check(r, path+".acme", ordered)
		}
	}
}

func (a *ACME) check(r *report, path string, ordered map[Domain]bool) {
	r.require(len(a.Domains) > 0, path+".domains", "name at least one domain")
	for i, domain := range a.Domains {
		r.require(!ordered[domain], index(path+".domains", i), "%s is listed twice", domain)
		ordered[domain] = true
	}
	address, err := mail.ParseAddress(a.Email)
	r.require(a.Email == "" || err == nil && address.Address == a.Email, path+".email", "%q is not an email address", a.Email)
	u, err := url.Parse(a.Directory)
	r.require(err == nil && u.Host != "" && u.User == nil && (u.Scheme == "https" || u.Scheme == "http" && net.ParseIP(u.Hostname()).IsLoopback()),
		path+".directory", "write the https URL of the CA's directory")
}

func (c *Config) loadCertificates(r *report) error {
	for i := range c.TLS {
		if item := &c.TLS[i]; item.ACME == nil {
			var err error
			item.Loaded, err = item.Read()
			if fault, ok := errors.AsType[fileError](err); ok {
				r.fault(index("tls", i)+"."+fault.key, "%v", err)
			}
		}
	}
	return r.err()
}

// A fileError says which of a certificate's two files is at fault.
type fileError struct {
	error
	key string
}

// Files returns the names of the certificate's file and the key's.
func (c Certificate) Files() (cert, key string) { return c.Cert, cmp.Or(c.Key, c.Cert) }

// Read returns what the files hold now.
func (c Certificate) Read() (*tls.Certificate, error) {
	certFile, keyFile := c.Files()
	chain, err := readPEM(certFile)
	if err != nil {
		return nil, fileError{err, "cert"}
	}
	if !bytes.Contains(chain, []byte("BEGIN CERTIFICATE-")) {
		return nil, fileError{fmt.Errorf("%s holds no PEM certificate", certFile), "cert"}
	}
	key, err := readPEM(keyFile)
	switch {
	case err != nil:
	case !bytes.Contains(key, []byte("PRIVATE KEY-")):
		err = fmt.Errorf("%s holds no PEM private key", keyFile)
	case bytes.Contains(key, []byte("ENCRYPTED")):
		err = fmt.Errorf("%s is encrypted; remove its passphrase with openssl pkey", keyFile)
	default:
		var pair tls.Certificate
		if pair, err = tls.X509KeyPair(chain, key); err == nil {
			return &pair, nil
		}
		err = fmt.Errorf("%s and %s are not a pair: %s", certFile, keyFile, strings.TrimPrefix(err.Error(), "tls: "))
	}
	return nil, fileError{err, "key"}
}

// readPEM refuses a file that ends inside a block, which a PEM parser would skip in silence.
func readPEM(name string) ([]byte, error) {
	text, err := read(name)
	if err == nil && bytes.Count(text, []byte("-----BEGIN")) > bytes.Count(text, []byte("-----END")) {
		err = fmt.Errorf("%s is cut short", name)
	}
	return bytes.ReplaceAll(text, []byte("\uFEFF"), nil), err
}

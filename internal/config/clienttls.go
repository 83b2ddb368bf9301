package config

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
)

// ClientTLS is for connections to a store or a broker.
type ClientTLS struct {
	// CA replaces the system's roots.
	CA PEM `yaml:"ca"`
	// ServerName is the name to ask for and verify, in place of each server's.
	ServerName string `yaml:"server_name"`
	// Cert and Key are for servers that ask the client for a certificate.
	Cert PEM `yaml:"cert"`
	Key  PEM `yaml:"key"`
}

// A PEM is a file's content.
type PEM string

// UnmarshalText reads the file that text names.
func (p *PEM) UnmarshalText(text []byte) error {
	if bytes.Contains(text, []byte("-----BEGIN")) { // the error for a missing file would show the key
		return errors.New("give the file's name, not its content")
	}
	content, err := readPEM(string(text))
	*p = PEM(content)
	if err == nil && *p == "" {
		return fmt.Errorf("%s is empty", text)
	}
	return err
}

// MarshalJSON leaves the content out.
func (p PEM) MarshalJSON() ([]byte, error) { return strconv.AppendBool(nil, p != ""), nil }

// Outline returns text that is the same for two values of keys if they differ only in what their files hold.
func Outline(keys any) string {
	text, _ := json.Marshal(keys) // text and numbers always encode
	return string(text)
}

// Client returns the settings for a connection.
func (t ClientTLS) Client() (*tls.Config, error) {
	c := &tls.Config{ServerName: t.ServerName}
	if t.CA != "" {
		if c.RootCAs = x509.NewCertPool(); !c.RootCAs.AppendCertsFromPEM([]byte(t.CA)) {
			return nil, errors.New("ca holds no PEM certificate")
		}
	}
	if t.Cert+t.Key != "" {
		pair, err := tls.X509KeyPair([]byte(t.Cert), []byte(t.Key))
		if err != nil {
			return nil, fmt.Errorf("cert and key must be a pair: %w", err)
		}
		c.Certificates = []tls.Certificate{pair}
	}
	return c, nil
}

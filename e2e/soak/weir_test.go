package soak

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"text/template"

	"github.com/weirproxy/weir/client"
)

// A weir is the process under test. Its exported fields fill in testdata/weir.yaml.
type weir struct {
	Plain, Secure, API string
	Token, Collector   string
	Servers            []string
	Generation         int

	dir     string
	roots   *x509.CertPool
	process *os.Process
	api     *client.Client
}

func (w *weir) Traced() bool { return w.Generation%4 != 3 }

func startWeir(t *testing.T, o *origin) *weir {
	w := &weir{Token: rand.Text(), Servers: o.servers, dir: t.TempDir(), roots: x509.NewCertPool()}
	run(t, exec.Command("go", "build", "-trimpath", "-o", w.dir, "github.com/weirproxy/weir/cmd/weir"), ".")
	w.Collector = startSink(t)
	w.certify(t)
	reserve(t, &w.Plain, &w.Secure, &w.API)
	must(t, w.configure())
	run(t, exec.Command(w.path("weir"), "check"), w.dir)

	log, err := os.Create(w.path("weir.log"))
	must(t, err)
	defer log.Close()
	cmd := exec.Command(w.path("weir"), "run")
	cmd.Dir, cmd.Stdout, cmd.Stderr = w.dir, log, log
	must(t, cmd.Start())
	w.process, w.api = cmd.Process, client.New(w.API, w.Token)
	t.Cleanup(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		w.api.Close()
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the end of weir's log:\n%s", text[max(0, len(text)-8000):])
		}
	})
	must(t, await(func() error {
		_, err := w.read("/readyz")
		return err
	}))
	t.Logf("weir runs in %s", w.dir)
	return w
}

func run(t *testing.T, cmd *exec.Cmd, dir string) {
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func (w *weir) path(name string) string { return filepath.Join(w.dir, name) }

func (w *weir) configure() error {
	file, err := template.ParseFiles("testdata/weir.yaml")
	if err != nil {
		return err
	}
	var text bytes.Buffer
	return errors.Join(file.Execute(&text, w), os.WriteFile(w.path("weir.yaml"), text.Bytes(), 0o600))
}

// certify borrows httptest's certificate for loopback.
func (w *weir) certify(t *testing.T) {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	w.roots.AddCert(lender.Certificate())
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})
	text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	must(t, os.WriteFile(w.path("site.pem"), text, 0o600))
}

// reserve finds addresses that are free, and differ.
func reserve(t *testing.T, addresses ...*string) {
	for _, address := range addresses {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer l.Close()
		*address = l.Addr().String()
	}
}

// read gets a page of the API that the client has no call for.
func (w *weir) read(path string) (string, error) {
	req, err := http.NewRequest(http.MethodGet, "http://"+w.API+path, nil)
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer "+w.Token)
	resp, err := (&http.Client{Timeout: patience}).Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), errors.Join(err, equal("the status", resp.StatusCode, http.StatusOK))
}

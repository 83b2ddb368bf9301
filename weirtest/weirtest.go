// Package weirtest runs a real weir inside a test's process.
//
//	weir := weirtest.Start(t, `groups: {mail: {topics: [user.registered]}}`)
//	weir.Client.Publish(t.Context(), "user.registered", user)
//
// Each has its own ports and data folder, so tests may run in parallel. It logs to [log/slog]'s default.
package weirtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/datadir"
	"github.com/weirproxy/weir/internal/node"
)

// A Server is one weir. Its fields stay the same through restarts. Its methods are for one goroutine at a time.
type Server struct {
	// URL is the gateway's, such as http://127.0.0.1:12345.
	URL string
	// API is the API's host and port.
	API string
	// Token may do anything, and Client has it.
	Token  string
	Client *client.Client

	dir    string
	source config.Source
	node   *node.Node
}

// Start runs weir until the test ends, and returns when it is ready. The configuration is the text of a weir.yaml,
// whose listen, api.listen and data are replaced. A fault in it fails the test.
func Start(t testing.TB, configuration string) *Server {
	t.Helper()
	s, err := New(configuration)
	if err != nil {
		t.Fatalf("weir does not start: %v", err)
	}
	t.Cleanup(s.Close)
	return s
}

// New is [Start] for where there is no test, as in TestMain or an example. The caller closes the server.
func New(configuration string) (*Server, error) {
	dir, err := os.MkdirTemp("", "weirtest")
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, source: config.Source{File: filepath.Join(dir, "weir.yaml"), Data: filepath.Join(dir, "data")}}
	if err = s.write(configuration); err == nil {
		err = s.start(func() { s.source.Listen, s.source.API = []string{anyAddress()}, anyAddress() })
	}
	if err == nil {
		s.Token, err = s.token()
	}
	s.URL, s.API, s.Client = "http://"+strings.Join(s.source.Listen, ""), s.source.API, client.New(s.source.API, s.Token)
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// anyAddress stays below the ports that the kernel hands out, so that no connection takes it while weir is stopped.
func anyAddress() string { return fmt.Sprint("127.0.0.1:", 12_000+rand.IntN(20_000)) }

// start tries again while a port is taken, as it is even by a child process between its fork and exec.
func (s *Server) start(beforeEach func()) (err error) {
	for range 50 {
		beforeEach()
		if s.node, err = node.Start(s.source, "weirtest"); !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	return err
}

func (s *Server) write(configuration string) error {
	return os.WriteFile(s.source.File, []byte(configuration), 0o600)
}

// token looks where the node does.
func (s *Server) token() (string, error) {
	api, _ := config.Locate(s.source.File)
	if token := cmp.Or(api.Token, os.Getenv("WEIR_TOKEN")); token != "" {
		return token, nil
	}
	return datadir.Dir(s.source.Data).Token()
}

// Reload gives a running weir another configuration. If that is refused, the old one runs on.
func (s *Server) Reload(configuration string) error {
	if s.node == nil {
		return errors.New("weir is stopped")
	}
	old, err := os.ReadFile(s.source.File)
	if err != nil {
		return err
	}
	if err = s.write(configuration); err == nil {
		_, err = s.node.Reload()
	}
	if err != nil {
		return errors.Join(err, s.write(string(old)))
	}
	return nil
}

// Stop begins an outage, which lasts until [Server.Restart]. Requests under way have a second to end.
func (s *Server) Stop() {
	if s.node != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		s.node.Shutdown(ctx)
		s.node = nil
	}
}

// Restart stops weir if it runs, and starts it on the same ports and data folder.
func (s *Server) Restart() error {
	s.Stop()
	return s.start(func() {})
}

// Close stops weir and removes its folder.
func (s *Server) Close() {
	s.Client.Close()
	s.Stop()
	os.RemoveAll(s.dir)
}

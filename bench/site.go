package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

const configName = "server.conf" // RabbitMQ insists on the extension.

// A site is where one run of a server lives. Configurations are templates over it.
type site struct {
	scenario
	setup

	disk      string // Where Dir is made. Empty for a memory file system.
	Dir       string
	Listen    string
	API       string
	companion string // Where the server's companion listens.
	Origin    string
	Backends  []string // They serve workPath.
	Shards    []string // Of the setup's store.
	Receiver  string   // It takes pushed messages.
	Peers     []string // Of a cluster, with this node.
	Node      int      // Its place among those.
	Broker    string   // RabbitMQ, as weir's engine.
	firstKey  int      // Where the load asks for its keys in turn.
	requests  trace    // From the scenario, if it has a trace.
}

func (s site) scheme() string {
	if s.TLS() {
		return "https"
	}
	return "http"
}

func (s site) at(path string) string { return s.scheme() + "://" + s.Listen + path }

func (s site) rootURL() string { return s.at("/") }

// urlCount is how many URLs the load cycles through. Their ids start at 1.
func (s site) urlCount() int {
	return min(cmp.Or(len(s.requests), s.pages, urls), max(workingSet/cmp.Or(s.Body, 1), 1))
}

// workingSet bounds the bytes of those.
const workingSet = 64 * mb

func (s site) target(id int) string {
	if s.requests != nil {
		return s.requests[id-1].target()
	}
	path := s.path
	switch {
	case s.Body > 0:
		path = fmt.Sprint("/sized/", s.Body)
	case s.Routes > 0:
		path = fmt.Sprintf("%s/%d/item", path, id%s.Routes+1)
	}
	return fmt.Sprintf("%s?id=%d", path, id)
}

func (s site) url(id int) string { return s.at(s.target(id)) }

// header is what the request for a URL carries, in the load and in the checks alike.
func (s site) header(id int) http.Header {
	switch {
	case s.Gzip:
		return http.Header{"Accept-Encoding": {"gzip"}}
	case s.Browser:
		return browserHeader
	case s.Guard == agents:
		return browser(id)
	case s.Guard == tokens:
		return bearer(id, secret)
	}
	return nil
}

func (s site) file(name string) string { return filepath.Join(s.Dir, name) }

func (s site) dataDir() string { return s.file("data") }

func (s site) configPath() string { return s.file(configName) }

func (s site) write(name, text string) error { return os.WriteFile(s.file(name), []byte(text), 0o600) }

// writeFiles writes a configuration, if there is one, and the files that it may name.
func (s site) writeFiles(config string) error {
	if config == "" {
		return nil
	}
	var text strings.Builder
	if err := configs.ExecuteTemplate(&text, config, s); err != nil {
		return err
	}
	return errors.Join(s.write(configName, text.String()), s.write("site.pem", identity.pem), s.writeLists())
}

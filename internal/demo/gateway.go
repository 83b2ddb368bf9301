package demo

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/datadir"
	"github.com/weirproxy/weir/internal/node"
)

// configuration has the usual addresses, and the services on ports from 9001, until they are known.
//
//go:embed weir.yaml
var configuration string

// A gateway is the weir in front of one shop.
type gateway struct {
	node       *node.Node
	client     *client.Client
	file, text string // its configuration
	url        string
	api, token string
}

func startGateway(dir string, behind *shop, options Options) (g *gateway, err error) {
	g = &gateway{file: filepath.Join(dir, "weir.yaml")}
	data := filepath.Join(dir, "weir-data")
	if err := g.write(behind, config.DefaultListen, config.DefaultAPI, data); err != nil {
		return nil, err
	}
	// The token is printed, so it must not be that of a real weir.
	os.Unsetenv("WEIR_TOKEN")
	if g.node, err = startNode(g.file, options); errors.Is(err, syscall.EADDRINUSE) {
		g.node, err = startNode(g.file, options) // another demo may have found the same port free
	}
	if err != nil {
		return nil, err
	}
	listen, api := g.node.Status().Listen[0], g.node.APIAddress()
	g.url, g.api = "http://"+reachable(listen), reachable(api)
	g.token, err = datadir.Dir(data).Token()
	g.client = client.New(g.api, g.token)
	// Commands find the node through its file.
	if err := errors.Join(err, g.write(behind, listen, api, data)); err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

func startNode(file string, options Options) (*node.Node, error) {
	listen, listenErr := choose("--listen", options.Listen, config.DefaultListen)
	api, apiErr := choose("--api", options.API, config.DefaultAPI)
	if err := cmp.Or(listenErr, apiErr); err != nil {
		return nil, err
	}
	return node.Start(config.Source{File: file, Listen: []string{listen}, API: api}, options.Version)
}

func (g *gateway) write(behind *shop, listen, api, data string) error {
	pairs := []string{
		config.DefaultListen, strconv.Quote(listen), config.DefaultAPI, strconv.Quote(api), config.DefaultData, strconv.Quote(data),
	}
	for i, name := range serviceNames {
		pairs = append(pairs, fmt.Sprint("http://127.0.0.1:", 9001+i), behind.services[name].url)
	}
	g.text = strings.NewReplacer(pairs...).Replace(configuration)
	return os.WriteFile(g.file, []byte(g.text), 0o600)
}

// choose returns the address that the user has asked for, or else the usual one, or else any.
func choose(flag, asked, usual string) (string, error) {
	if asked != "" {
		var l config.Listener
		if err := l.UnmarshalText([]byte(asked)); err != nil {
			return "", fmt.Errorf("%s: %w", flag, err)
		}
		if l.TLS || l.Network != "tcp" {
			return "", fmt.Errorf("%s: the demo's links need plain HTTP on a port, such as %s", flag, usual)
		}
		return asked, nil
	}
	probe, err := net.Listen("tcp", usual)
	if err != nil {
		return anyPort, nil
	}
	return usual, probe.Close()
}

// reachable turns a listener's address into one that a link can have.
func reachable(bound string) string {
	if address, err := netip.ParseAddrPort(bound); err == nil && address.Addr().IsUnspecified() {
		return fmt.Sprint("127.0.0.1:", address.Port())
	}
	return bound
}

// dashboard returns a link that signs in. A fragment is not sent, and so not logged.
func (g *gateway) dashboard() string { return "http://" + g.api + "/#token=" + g.token }

func (g *gateway) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	g.client.Close()
	g.node.Shutdown(ctx)
}

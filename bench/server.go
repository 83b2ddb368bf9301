package main

import (
	"context"
	"embed"
	"path/filepath"
	"strings"
	"text/template"
)

//go:embed peers
var peers embed.FS

var configs = template.Must(template.ParseFS(peers, "peers/*"))

// subject is the server that the others are compared with.
const subject = "weir"

// A server is a program that answers on a port, and how to start it.
type server struct {
	name      string
	program   program
	byRowOnly bool                                          // It enters only the scenarios whose rows name it.
	version   func(context.Context, server) (string, error) // Nil if there is none to report, or another server reports it.
	config    string                                        // A template in peers/, if it needs one.
	args      func(site) []string
	env       func(site) []string                         // Added to this process's own, if it is not nil.
	companion *server                                     // Runs for as long as this one, if it is not nil.
	readyURL  func(site) string                           // Nil if it does not speak HTTP.
	ready     func(context.Context, site) error           // In place of readyURL, if it is not nil.
	install   func(context.Context, *instance) error      // Prepares its folder, if it is not nil.
	dial      func(context.Context, site) (broker, error) // Nil if it has no bus.
}

var origin = server{
	name:     "origin",
	program:  debian("nginx", "nginx"),
	config:   "origin.nginx.conf",
	args:     nginxArgs,
	readyURL: site.rootURL,
}

func servers(weirPath string) []server {
	return []server{
		{
			name:     subject,
			program:  program{name: weirPath, remedy: "build it, or give its path with -weir"},
			config:   "weir.yaml",
			args:     func(s site) []string { return []string{"run", "-c", s.configPath()} },
			readyURL: func(s site) string { return "http://" + s.API + "/readyz" },
			dial:     dialWeir,
		},
		{
			name: "nginx", program: debian("nginx", "nginx"), version: banner("-v"),
			config: "nginx.conf", args: nginxArgs, readyURL: site.rootURL,
		},
		{
			name: "varnish", program: debian("varnishd", "varnish"), version: banner("-V"),
			config: "varnish.vcl", args: varnishArgs, readyURL: site.rootURL,
		},
		{
			name: "varnish-nolog", program: debian("varnishd", "varnish"),
			config: "varnish.vcl", args: quietVarnishArgs, readyURL: site.rootURL,
		},
		{
			name: "haproxy", program: debian("haproxy", "haproxy"), version: banner("-v"),
			config: "haproxy.cfg", args: haproxyArgs, readyURL: site.rootURL,
		},
		floorServer(),
		rabbitMQ,
		riverOnPostgres,
	}
}

func (s server) String() string { return s.name }

func nginxArgs(s site) []string { return []string{"-p", s.Dir, "-c", s.configPath()} }

func haproxyArgs(s site) []string { return []string{"-db", "-f", s.configPath()} }

func varnishArgs(s site) []string {
	return []string{
		"-F", "-n", filepath.Join(s.Dir, "work"), "-f", s.configPath(), "-a", s.Listen, "-s", "malloc,256m",
		"-j", "none", "-T", "none",
		// One pool suits one core. A pass takes two threads, and none should be made mid-run.
		"-p", "thread_pools=1", "-p", "thread_pool_min=200",
	}
}

// quietVarnishArgs turns off the log that Varnish always keeps in memory, since no other server keeps one.
func quietVarnishArgs(s site) []string {
	mask := "-" + strings.Join(strings.Fields(varnishRequestLog), ",-")
	return append(varnishArgs(s), "-p", "vsl_space=1M", "-p", "vsl_mask="+mask)
}

// varnishRequestLog lists the records written for each request; Varnish 7.1 cannot mask all at once.
const varnishRequestLog = `
	ReqStart ReqMethod ReqURL ReqProtocol ReqHeader ReqUnset ReqAcct
	RespProtocol RespStatus RespReason RespHeader RespUnset
	BereqMethod BereqURL BereqProtocol BereqHeader BereqUnset BereqAcct
	BerespProtocol BerespStatus BerespReason BerespHeader BerespUnset
	BackendOpen BackendClose Fetch_Body Filters Hit Length Link Storage Timestamp TTL
	VCL_call VCL_return VCL_use`

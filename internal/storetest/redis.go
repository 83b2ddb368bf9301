package storetest

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/rueidis"
)

// Options are for a Redis, or for each one of a group.
type Options struct {
	// Unix replaces the port of a lone server with a socket.
	Unix bool
	// Password is User's, or else the default user's.
	User, Password string
	// SentinelPassword is that of the sentinels themselves.
	SentinelPassword string
	// TLS is the server's certificate.
	TLS *Certificate
	// Config is more lines of redis.conf.
	Config []string
}

// A Redis is a redis-server. It restarts empty, unless Save has been called.
type Redis struct {
	*Server
	options Options
}

// StartRedis starts a lone server.
func StartRedis(t testing.TB, o Options) *Redis {
	t.Helper()
	return startRedis(t, o, nil)
}

func startRedis(t testing.TB, o Options, config []string, flags ...string) *Redis {
	t.Helper()
	r := &Redis{newServer(t, o.Unix), o}
	r.ready = func() error { return r.says("PONG", "PING") }
	r.run("redis-server", append([]string{r.write("redis.conf", append(r.config(), config...)...)}, flags...)...)
	return r
}

func (r *Redis) config() []string {
	o := r.options
	lines := []string{"bind " + loopback, `save ""`, "repl-diskless-sync-delay 0"}
	switch path, unix := r.socket(); {
	case unix:
		lines = append(lines, "port 0", "unixsocket "+path)
	case o.TLS != nil:
		lines = append(lines, "port 0", "tls-port "+r.port(), "tls-replication yes", "tls-cluster yes", "tls-auth-clients optional",
			"tls-cert-file "+o.TLS.CertFile, "tls-key-file "+o.TLS.KeyFile, "tls-ca-cert-file "+o.TLS.CertFile)
	default:
		lines = append(lines, "port "+r.port())
	}
	switch {
	case o.User != "":
		lines = append(lines, "user default off", "user "+o.User+" on >"+o.Password+" ~* &* +@all",
			"masteruser "+o.User, "masterauth "+o.Password)
	case o.Password != "":
		lines = append(lines, "requirepass "+o.Password, "masterauth "+o.Password)
	}
	return append(lines, o.Config...)
}

// URL returns the address with all that a client needs.
func (r *Redis) URL() string { return r.options.url(r).String() }

func (o Options) url(hosts ...*Redis) *url.URL {
	u := &url.URL{Scheme: "redis"}
	if o.TLS != nil {
		u.Scheme = "rediss"
	}
	if o.Password != "" {
		u.User = url.UserPassword(o.User, o.Password)
	}
	for _, r := range hosts {
		if path, unix := r.socket(); unix {
			u.Scheme, u.Path = "unix", path
		} else {
			u.Host = strings.TrimPrefix(u.Host+","+r.Addr, ",")
		}
	}
	return u
}

// Save writes a snapshot, which each restart loads from then on.
func (r *Redis) Save() {
	r.t.Helper()
	r.Do("SAVE")
}

// DropSnapshot makes the next restart an empty one.
func (r *Redis) DropSnapshot() {
	r.t.Helper()
	must(r.t, os.RemoveAll(filepath.Join(r.dir, "dump.rdb")))
}

// Do runs a command, and returns its reply as fmt prints it. An error fails the test.
func (r *Redis) Do(command ...string) string {
	r.t.Helper()
	reply, err := r.try(command...)
	must(r.t, err)
	return reply
}

func (r *Redis) try(command ...string) (string, error) {
	client, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: []string{r.Addr}, Username: r.options.User, Password: r.options.Password,
		ForceSingleClient: true, DisableCache: true, DisableRetry: true, PipelineMultiplex: -1,
		RingScaleEachConn: 1, ReadBufferEachConn: 4096, WriteBufferEachConn: 4096,
		DialCtxFn: func(context.Context, string, *net.Dialer, *tls.Config) (net.Conn, error) {
			conn, err := r.dial()
			if err == nil && r.options.TLS != nil {
				conn = tls.Client(conn, r.options.TLS.Client())
			}
			return conn, err
		},
	})
	if err != nil {
		return "", err
	}
	defer client.Close()
	reply, err := client.Do(context.Background(), client.B().Arbitrary(command...).Build()).ToAny()
	if rueidis.IsRedisNil(err) {
		return "", nil
	}
	return fmt.Sprint(reply), err
}

// says returns an error unless a command's reply holds some text.
func (r *Redis) says(want string, command ...string) error {
	reply, err := r.try(command...)
	if !strings.Contains(reply, want) {
		return cmp.Or(err, fmt.Errorf("%s answers %s without %q: %s", r.Addr, command, want, reply))
	}
	return nil
}

func (r *Redis) await(want string, command ...string) {
	r.t.Helper()
	Eventually(r.t, func() error { return r.says(want, command...) })
}

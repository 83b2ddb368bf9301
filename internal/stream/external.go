package stream

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/weirproxy/weir/internal/config"
)

var errOutOfReach = errors.New("NATS is out of reach")

// Connect returns an engine on an external JetStream. It fails if that refuses weir or is unfit, but not if it is out
// of reach: then the engine works from when it is back and has been checked. Close it when done.
func Connect(cfg *config.NATS) (*Engine, error) {
	options, err := optionsFor(cfg)
	if err != nil {
		return nil, err
	}
	urls, d := strings.Join(cfg.Servers(), ","), new(dialer)
	options = append(options, nats.SetCustomDialer(d), nats.SkipHostLookup())
	e, err := connect(urls, options...)
	d.hasty.Store(true)
	if isOutOfReach(err) {
		slog.Warn("NATS is out of reach; reads are served, and writes are refused until it is back", "error", err)
		e, err = connect(urls, append(options, nats.RetryOnFailedConnect(true))...)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot connect: %w", err)
	}
	s, v := e.share(cfg.Namespace), &vetting{engine: e, config: cfg}
	s.vet = v.vet
	s.replicas = func() (wanted, fewest int) {
		wanted = 1
		if e.conn.ConnectedClusterName() != "" {
			wanted = 3
		}
		wanted = cmp.Or(cfg.Replicas, wanted)
		return wanted, wanted
	}
	verdict := make(chan error, 1)
	s.upkeep.Go(func() { verdict <- v.vet() })
	select {
	case err := <-verdict:
		if errors.As(err, new(unfit)) {
			e.Close()
			return nil, err
		}
	case <-time.After(vetWait):
	}
	return e, nil
}

// isOutOfReach tells a failure to connect from a refusal.
func isOutOfReach(err error) bool {
	if fault, ok := errors.AsType[*net.OpError](err); ok {
		return fault.Op != "remote error" && !errors.Is(err, nats.ErrTLS)
	}
	return errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.EOF) && !errors.Is(err, nats.ErrTLS) || os.IsTimeout(err)
}

func optionsFor(cfg *config.NATS) ([]nats.Option, error) {
	options := []nats.Option{
		nats.Name("weir"), nats.Timeout(dialTimeout), nats.ReconnectWait(5 * retryEvery), nats.IgnoreAuthErrorAbort(),
		nats.PingInterval(pingEvery), nats.MaxPingsOutstanding(2), nats.FlusherTimeout(sharedTimeout),
		nats.ReconnectBufSize(-1), // so that a write which has been given up is not sent long after
		nats.DisconnectErrHandler(func(conn *nats.Conn, err error) {
			if !conn.IsClosed() {
				slog.Warn("the connection to NATS is lost", "error", err)
			}
		}),
		nats.ReconnectHandler(func(conn *nats.Conn) { slog.Info("connected to NATS", "server", conn.ConnectedAddr()) }),
	}
	if cfg.TLS != (config.ClientTLS{}) {
		settings, err := cfg.TLS.Client()
		if err != nil {
			return nil, err
		}
		options = append(options, nats.Secure(settings))
	}
	if cfg.Credentials == "" {
		return options, nil
	}
	pair, err := nkeys.ParseDecoratedUserNKey([]byte(cfg.Credentials))
	if err != nil {
		return nil, err
	}
	if jwt, _ := nkeys.ParseDecoratedJWT([]byte(cfg.Credentials)); strings.HasPrefix(jwt, "eyJ") {
		return append(options, nats.UserJWT(func() (string, error) { return jwt, nil }, pair.Sign)), nil
	}
	public, err := pair.PublicKey()
	return append(options, nats.Nkey(public, pair.Sign)), err
}

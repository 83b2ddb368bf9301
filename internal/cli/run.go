package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/node"
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name:  "run",
		Usage: "serve traffic; SIGHUP reloads, SIGTERM drains",
		UsageText: "weir run --upstream http://localhost:3000\n" +
			"weir run    # with weir.yaml\n" +
			"weir run -c shop.yaml --listen :8080 --data /var/lib/weir",
		Flags: append(sourceFlags(),
			&cli.StringFlag{Name: "upstream", Usage: "cache the backend at this `URL`, with no file"}),
		Action: run,
	}
}

// sourceFlags name the file, and what the command line puts in place of its keys.
func sourceFlags() []cli.Flag {
	return []cli.Flag{
		configFlag(),
		&cli.StringSliceFlag{Name: "listen", Usage: "the `ADDRESS` for clients; https://host:port for TLS", DefaultText: config.DefaultListen},
		&cli.StringFlag{Name: "tls-cert", Usage: "the PEM `FILE` with the certificate for an https address"},
		&cli.StringFlag{Name: "tls-key", Usage: "the PEM `FILE` with its private key"},
		&cli.StringFlag{Name: "api", Usage: "the API's `ADDRESS`", DefaultText: config.DefaultAPI},
		&cli.StringFlag{Name: "data", Usage: "the data `FOLDER`", DefaultText: config.DefaultData},
	}
}

func sourceOf(cmd *cli.Command) config.Source {
	return config.Source{
		File: cmd.String("config"), Listen: cmd.StringSlice("listen"), API: cmd.String("api"), Data: cmd.String("data"),
		Cert: cmd.String("tls-cert"), Key: cmd.String("tls-key"),
	}
}

func run(ctx context.Context, cmd *cli.Command) error {
	if cmd.IsSet("upstream") && cmd.IsSet("config") {
		return errors.New("--upstream runs without a file; give either it or --config")
	}
	source := sourceOf(cmd)
	source.Upstream = cmd.String("upstream")
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	reload, stop := make(chan os.Signal, 1), make(chan os.Signal, 2)
	signal.Notify(reload, syscall.SIGHUP)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	signal.Ignore(syscall.SIGPIPE) // a log reader that goes away must not take the gateway with it

	n, err := node.Start(source, version())
	if err != nil {
		return explainMissing(err, source.File)
	}
	n.PaceCollector()
	slog.Info("weir is ready", "listen", strings.Join(n.Status().Listen, ","), "api", n.APIAddress())
	for {
		select {
		case <-reload:
			_, _ = n.Reload() // it logs its own result
		case <-stop:
			drain(ctx, n, stop)
			return nil
		}
	}
}

func drain(ctx context.Context, n *node.Node, stop <-chan os.Signal) {
	slog.Info("draining; a second signal stops at once")
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-stop:
			cancel()
		case <-ctx.Done():
		}
	}()
	n.Shutdown(ctx)
	slog.Info("stopped")
}

func reloadCommand() *cli.Command {
	return remote(
		&cli.Command{Name: "reload", Usage: "make the running node read its configuration again", UsageText: "weir check && weir reload"},
		func(ctx context.Context, c *client.Client, _ *cli.Command) (client.Reloaded, error) {
			return c.Reload(ctx)
		},
		func(r client.Reloaded) {
			fmt.Printf("reloaded: %s, %s\n", count(r.Routes, "route"), count(r.Upstreams, "upstream"))
		})
}

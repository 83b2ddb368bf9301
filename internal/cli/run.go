package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/node"
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name:  "run",
		Usage: "serve traffic; SIGHUP reloads, SIGTERM drains",
		UsageText: "weir run --upstream http://localhost:3000\n" +
			"weir run [-c weir.yaml]",
		Flags: []cli.Flag{
			configFlag(),
			&cli.StringFlag{Name: "upstream", Usage: "cache the backend at this `URL`, with no file"},
			&cli.StringSliceFlag{Name: "listen", Usage: "the `ADDRESS` for clients", DefaultText: config.DefaultListen},
			&cli.StringFlag{Name: "api", Usage: "the API's `ADDRESS`", DefaultText: config.DefaultAPI},
			&cli.StringFlag{Name: "data", Usage: "the data `FOLDER`", DefaultText: config.DefaultData},
		},
		Action: run,
	}
}

func run(ctx context.Context, cmd *cli.Command) error {
	if cmd.IsSet("upstream") && cmd.IsSet("config") {
		return errors.New("--upstream runs without a file; give either it or --config")
	}
	source := config.Source{
		File: cmd.String("config"), Upstream: cmd.String("upstream"),
		Listen: cmd.StringSlice("listen"), API: cmd.String("api"), Data: cmd.String("data"),
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	reload, stop := make(chan os.Signal, 1), make(chan os.Signal, 2)
	signal.Notify(reload, syscall.SIGHUP)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	signal.Ignore(syscall.SIGPIPE) // a log reader that goes away must not take the gateway with it
	node.PaceCollector()

	n, err := node.Start(source, version())
	if err != nil {
		return explainMissing(err, source.File)
	}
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

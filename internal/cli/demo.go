package cli

import (
	"context"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/demo"
)

func demoCommand() *cli.Command {
	return &cli.Command{
		Name:  "demo",
		Usage: "run a sample shop with and without weir, and compare them live",
		UsageText: "weir demo\n" +
			"weir demo --listen 127.0.0.1:9080 --api 127.0.0.1:9081\n" +
			"(echo sale start; sleep 10; echo break stock; sleep 10; echo quit) | weir demo",
		Description: "On a terminal, s starts or stops a flash sale, p changes a price, b breaks or mends the stock service,\n" +
			"1 to 4 do so for item, price, stock and orders, and q quits. From a pipe it takes these lines:\n" +
			"sale start, sale stop, break SERVICE, mend SERVICE, price [AMOUNT], quit.\n" +
			"All that it stores is in a temporary folder, which it removes.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "listen", Usage: "the shop's `ADDRESS`", DefaultText: config.DefaultListen + ", or a free port", OnlyOnce: true},
			&cli.StringFlag{Name: "api", Usage: "the `ADDRESS` of the API and the dashboard", DefaultText: config.DefaultAPI + ", or a free port"},
		},
		Action: func(ctx context.Context, cmd *cli.Command) error {
			signal.Ignore(syscall.SIGPIPE) // it would leave the folder behind
			ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			return demo.Run(ctx, demo.Options{Listen: cmd.String("listen"), API: cmd.String("api"), Version: version()})
		},
	}
}

package cli

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v3"

	"github.com/weirproxy/weir/client"
)

func purgeCommand() *cli.Command {
	return remote(
		&cli.Command{
			Name:      "purge",
			Usage:     "drop cached responses",
			ArgsUsage: "[URL ...]",
			UsageText: "weir purge /products/42 https://shop.example/about\n" +
				"weir purge --tag sku:42 --prefix /search --route listing\n" +
				"weir purge --soft --tag sku:42\n" +
				"weir purge --prefix /    # everything",
			Flags: []cli.Flag{
				&cli.StringSliceFlag{Name: "tag", Usage: "those with this `TAG`"},
				&cli.StringSliceFlag{Name: "url", Usage: "this `URL`, or this path on any host"},
				&cli.StringSliceFlag{Name: "prefix", Usage: "those whose URL or path starts with `PREFIX`"},
				&cli.StringSliceFlag{Name: "route", Usage: "all of this `ROUTE`"},
				&cli.BoolFlag{Name: "soft", Usage: "make them stale and keep them, for revalidation and the stale windows"},
			},
		},
		func(ctx context.Context, c *client.Client, cmd *cli.Command) (client.Purged, error) {
			return c.Purge(ctx, client.Purge{
				Tags: cmd.StringSlice("tag"), URLs: append(cmd.StringSlice("url"), cmd.Args().Slice()...),
				Prefixes: cmd.StringSlice("prefix"), Routes: cmd.StringSlice("route"), Soft: cmd.Bool("soft"),
			})
		},
		func(p client.Purged) {
			if p.Soft {
				fmt.Println("marked stale")
			} else {
				fmt.Println("purged")
			}
		})
}

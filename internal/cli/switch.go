package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/weirproxy/weir/client"
)

func switchCommand() *cli.Command {
	return remote(
		&cli.Command{
			Name:      "switch",
			Usage:     "degrade a route or restore it; alone, list the routes that are switched",
			ArgsUsage: "[ROUTE [normal|cache_only|fallback|off]]",
			UsageText: "weir switch price cache_only --for 30m\n" +
				"weir switch price --ttl 10m\n" +
				"weir switch price normal",
			Flags: []cli.Flag{
				&cli.StringFlag{Name: "ttl", Usage: "give what the route caches this `LIFETIME`"},
				&cli.StringFlag{Name: "for", Usage: "go back to normal after this `DURATION`"},
			},
		},
		runSwitch,
		func(s client.Switches) {
			if len(s.Switches) == 0 {
				fmt.Println("every route is normal")
			}
			table := newTable(os.Stdout)
			defer table.Flush()
			printSwitches(table, "", s.Switches)
		})
}

func runSwitch(ctx context.Context, c *client.Client, cmd *cli.Command) (client.Switches, error) {
	args := cmd.Args()
	asked := client.Switch{Mode: client.Mode(args.Get(1)), TTL: cmd.String("ttl"), For: cmd.String("for")}
	switch {
	case args.Len() == 0 && asked == client.Switch{}:
		return c.Switches(ctx)
	case args.Len() == 0 || args.Len() > 2:
		return client.Switches{}, usageError(ctx, cmd, errors.New("name one route, and then its mode"), true)
	}
	set, err := c.Switch(ctx, args.First(), asked)
	return client.Switches{Switches: []client.SwitchStatus{set}}, err
}

func printSwitches(table io.Writer, gap string, switches []client.SwitchStatus) {
	if len(switches) > 0 {
		fmt.Fprintln(table, gap+"ROUTE\tMODE\tTTL\tENDS")
	}
	for _, s := range switches {
		ends := "-"
		if !s.Until.IsZero() {
			ends = "in " + time.Until(s.Until).Round(time.Second).String()
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", s.Route, s.Mode, cmp.Or(s.TTL, "-"), ends)
	}
}

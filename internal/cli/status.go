package cli

import (
	"context"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
)

func statusCommand() *cli.Command {
	return remote(
		&cli.Command{Name: "status", Usage: "show the running node's cache, routes and upstreams"},
		func(ctx context.Context, c *client.Client, _ *cli.Command) (client.Status, error) {
			return c.Status(ctx)
		},
		showStatus)
}

func showStatus(s client.Status) {
	fmt.Printf("weir %s on %s, up %s, %s\n", s.Version, strings.Join(s.Listen, ", "),
		time.Since(s.Started).Round(time.Second), count(s.Connections, "connection"))
	fmt.Printf("cache: %s of %s, entries %d, evictions %d, purges %d\n",
		config.Size(s.Cache.Bytes), config.Size(s.Cache.MaxBytes), s.Cache.Entries, s.Cache.Evictions, s.Cache.Purges)

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "\nROUTE\tMATCH\tUPSTREAM\tREQUESTS\tERRORS\tFROM CACHE")
	for _, r := range s.Routes {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%s\n", r.Name, strings.Join(r.Match, ", "), r.Upstream, r.Requests, r.Errors, fromCache(r))
	}
	fmt.Fprintln(table, "\nUPSTREAM\tREQUESTS\tERRORS\tSERVER\tACTIVE\tIDLE\tWEIGHT\tSTATE")
	for _, u := range s.Upstreams {
		totals := fmt.Sprintf("%s\t%d\t%d", u.Name, u.Requests, u.Errors)
		for _, server := range u.Servers {
			if server.Address != "" {
				server.URL += " (" + server.Address + ")"
			}
			if server.Drained {
				server.Health += ", drained"
			}
			fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%s\n", totals, server.URL, server.Active, server.Idle, server.Weight, server.Health)
			totals = "\t\t"
		}
	}
	fmt.Fprintln(table, "\nUPSTREAM\tBREAKER\tPOOL\tQUEUE\tSHED\tRETRIES")
	for _, u := range s.Upstreams {
		pool := fmt.Sprintf("%d/%d", u.Pool.Active, u.Pool.Max)
		if u.Pool.Auto {
			pool += " (auto)"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d/%d\t%d\t%d\n", u.Name, u.Breaker, pool, u.Pool.Queued, u.Pool.Queue, u.Shed, u.Retries)
	}
	printSwitches(table, "\n", s.Switches)
}

// fromCache returns the share of a route's reads that needed no fetch of their own.
func fromCache(r client.RouteStatus) string {
	var reads uint64
	for _, n := range r.Cache {
		reads += n
	}
	if reads == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", 100*float64(r.Cache["hit"]+r.Cache["stale"]+r.Cache["coalesced"])/float64(reads))
}

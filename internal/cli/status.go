package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
)

func statusCommand() *cli.Command {
	return remote(
		&cli.Command{
			Name:      "status",
			Usage:     "show the running node's cache, routes, upstreams, groups and queues",
			UsageText: "weir status\nweir status --json -c shop.yaml",
		},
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

	table := newTable(os.Stdout)
	defer table.Flush()
	fmt.Fprintln(table, "\nROUTE\tMATCH\tUPSTREAM\tREQUESTS\tERRORS\tFROM CACHE")
	parts := map[string]bool{}
	for _, page := range s.Routes {
		for _, name := range page.Parts {
			parts[name] = true
		}
	}
	for _, r := range s.Routes {
		if r.Publish != "" {
			r.Upstream = "(publish " + r.Publish + ")"
		} else if r.Queue != "" {
			r.Upstream = "(queue " + r.Queue + ")"
		}
		requests := fmt.Sprint(r.Requests)
		if parts[r.Name] && r.Answers > r.Requests {
			requests += fmt.Sprintf(" (+%d in pages)", r.Answers-r.Requests)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%s\n", r.Name, strings.Join(r.Match, ", "), cmp.Or(r.Upstream, "(merge)"), requests, r.Errors, fromCache(r))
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
	printCluster(table, s.Cluster)
	printStores(table, s.Stores)
	printFilters(table, s.Filters)
	printBus(table, s)
	printQueues(table, s)
	printSwitches(table, "\n", s.Switches)
}

func printCluster(table io.Writer, c *client.ClusterStatus) {
	if c == nil {
		return
	}
	fmt.Fprintln(table, "\nNODE\tVERSION\tFILE\tFREE DISK\tSTATE")
	for _, n := range c.Nodes {
		state := "up"
		if !n.Up {
			state = "silent for " + time.Since(n.Heard).Round(time.Second).String()
		} else if !n.Replicated {
			state = "catching up"
		}
		if n.Name == c.Owner {
			state += ", runs the bus"
		}
		if n.Name == c.Node {
			state += ", this node"
		}
		free := "-"
		if n.FreeDisk > 0 {
			free = config.Size(n.FreeDisk).String()
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", n.Name, n.Version, n.File, free, state)
	}
	if c.Error != "" {
		fmt.Fprintln(table, "writes are refused:", c.Error)
	}
	if !c.CaughtUp {
		fmt.Fprintln(table, "this node does not hear of the others' purges, switches and filter additions")
	}
}

func printStores(table io.Writer, stores []client.StoreStatus) {
	if len(stores) > 0 {
		fmt.Fprintln(table, "\nSTORE\tHITS\tMISSES\tERRORS\tSHARD\tSTATE")
	}
	for _, s := range stores {
		totals := fmt.Sprintf("%s\t%d\t%d\t%d", s.Name, s.Hits, s.Misses, s.Errors)
		for _, shard := range s.Shards {
			state := "up"
			if !shard.Up {
				state = "skipped: " + shard.Error
			}
			fmt.Fprintf(table, "%s\t%s\t%s\n", totals, shard.Name, state)
			totals = "\t\t\t"
		}
	}
}

func printFilters(table io.Writer, filters []client.FilterStatus) {
	if len(filters) > 0 {
		fmt.Fprintln(table, "\nFILTER\tSTATE\tIDS\tADDED\tSIZE\tLAST LOAD")
	}
	for _, f := range filters {
		last := "-"
		if !f.Loaded.IsZero() {
			last = time.Since(f.Loaded).Round(time.Second).String() + " ago"
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%s\t%s\n", f.Name, f.State, f.IDs, f.Added, config.Size(f.Bytes), cmp.Or(f.Error, last))
	}
}

func printBus(table io.Writer, s client.Status) {
	b := s.Bus
	if len(b.Groups)+len(s.Queues) == 0 && b.Published == 0 {
		return
	}
	fmt.Fprintf(table, "\nbus: %s of %s, published %d, duplicates %d, unrouted %d, refused %d, delayed %d\n",
		config.Size(b.Bytes), config.Size(b.MaxBytes), b.Published, b.Duplicates, b.Unrouted, b.Refused, b.Delayed)
	if b.Full != "" {
		fmt.Fprintln(table, "publishers are refused:", b.Full)
	}
	if len(b.Groups) > 0 {
		fmt.Fprintln(table, "\nGROUP\tTOPICS\tBACKLOG\tIN FLIGHT\tDEAD\tOLDEST\tSTATE")
	}
	for _, g := range b.Groups {
		fmt.Fprintf(table, "%s\t%s\t%s\n", g.Name, strings.Join(g.Topics, ", "), columnsOf(g.GroupState))
	}
}

func printQueues(table io.Writer, s client.Status) {
	if len(s.Queues) > 0 {
		fmt.Fprintln(table, "\nQUEUE\tSUCCEEDED\tBACKLOG\tRUNNING\tFAILED\tOLDEST\tSTATE")
	}
	for _, q := range s.Queues {
		fmt.Fprintf(table, "%s\t%d\t%s\n", q.Name, q.States[client.Succeeded], columnsOf(q.GroupState))
	}
	if len(s.Schedules) > 0 {
		fmt.Fprintln(table, "\nSCHEDULE\tQUEUE\tNEXT")
	}
	for _, t := range s.Schedules {
		fmt.Fprintf(table, "%s\t%s\t%s\n", t.Name, t.Queue, cmp.Or(t.Error, t.Next.Local().Format(time.DateTime)))
	}
}

func columnsOf(g client.GroupState) string {
	state := "running"
	switch {
	case g.Detached != "":
		state = "detached: " + printable(g.Detached)
	case g.Stalled != "":
		state = "stalled: " + printable(g.Stalled)
	case g.Paused:
		state = "paused"
	}
	return fmt.Sprintf("%d\t%d\t%d\t%s\t%s", g.Backlog, g.InFlight, g.Dead, time.Duration(g.OldestAge)*time.Second, state)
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

// Bench measures weir against nginx, Varnish and HAProxy on loopback and prints
// a Markdown table for each scenario. It needs Linux and two cores.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// plan is what the command line asks for.
type plan struct {
	scenarios []scenario
	servers   []server
	rounds    int
	duration  time.Duration
}

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	if len(os.Args) == 4 && os.Args[1] == backendCommand {
		return serveBackend(ctx, os.Args[2], os.Args[3])
	}
	p, err := parseFlags()
	if err != nil {
		return err
	}
	header, err := describeMachine(ctx, p.servers)
	if err != nil {
		return err
	}
	r, err := newRig(ctx)
	if err != nil {
		return err
	}
	defer r.close()

	fmt.Printf("%s\n%d connections, %d URLs, one core, medians of %d × %s\n", header, connections, urls, p.rounds, p.duration)
	for _, sc := range p.scenarios {
		c := newContest(r, sc, p)
		if len(c.entrants) == 0 {
			continue
		}
		tables, err := sc.run(ctx, c)
		if err != nil {
			return fmt.Errorf("%s: %w", sc, err)
		}
		fmt.Printf("\n### %s: %s\n\n%s", sc, sc.title, tables)
		if sc.note != "" {
			fmt.Printf("\n%s\n", sc.note)
		}
	}
	return nil
}

func parseFlags() (plan, error) {
	var p plan
	flag.DurationVar(&p.duration, "duration", time.Second, "length of one measurement, in whole seconds")
	flag.IntVar(&p.rounds, "rounds", 15, "measurements of each server in each scenario; the long scenarios stop at 3")
	weir := flag.String("weir", "../bin/weir", "path of the weir binary")
	scenarioNames := flag.String("scenarios", "", "comma-separated scenarios to run (default all)")
	serverNames := flag.String("servers", "", "comma-separated servers to measure (default all)")
	flag.Parse()

	if p.rounds < 1 {
		return p, errors.New("-rounds must be at least 1")
	}
	if p.duration < time.Second || p.duration%time.Second != 0 {
		return p, errors.New("-duration must be a whole number of seconds, since wrk takes nothing finer")
	}
	var err error
	if p.scenarios, err = choose(scenarios, *scenarioNames); err != nil {
		return p, fmt.Errorf("-scenarios: %w", err)
	}
	if p.servers, err = choose(servers(*weir), *serverNames); err != nil {
		return p, fmt.Errorf("-servers: %w", err)
	}
	return p, nil
}

// choose returns the items that a comma-separated list names, or all for an empty list.
func choose[T fmt.Stringer](all []T, names string) ([]T, error) {
	if names == "" {
		return all, nil
	}
	var chosen []T
	for name := range strings.SplitSeq(names, ",") {
		i := slices.IndexFunc(all, func(item T) bool { return item.String() == name })
		if i < 0 {
			return nil, fmt.Errorf("%q is not one of %v", name, all)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

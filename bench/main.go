// Bench measures weir against nginx, Varnish, HAProxy, RabbitMQ and River on loopback
// and prints a Markdown table for each scenario. It needs Linux and two cores.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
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
	messages  int
	disk      string
	only      string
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
	if len(os.Args) == 4 && os.Args[1] == floorCommand {
		return serveFloor(ctx, os.Args[2], os.Args[3])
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

	fmt.Println(header)
	if slices.ContainsFunc(p.scenarios, func(sc scenario) bool { return !sc.Bus() }) {
		fmt.Printf("%d connections, %d URLs, one core, medians of %d × %s\n", connections, urls, p.rounds, p.duration)
	}
	if slices.ContainsFunc(p.scenarios, scenario.Bus) {
		fmt.Println("A bus shares two cores with its clients")
	}
	for _, sc := range p.scenarios {
		c := newContest(r, sc, p)
		if len(c.entrants) == 0 {
			continue
		}
		tables, err := c.run(ctx)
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
	flag.IntVar(&p.rounds, "rounds", 15, "measurements of each server in each scenario; the long scenarios stop at 5 or fewer")
	flag.IntVar(&p.messages, "messages", 0, "messages or jobs that fill a bus (default each scenario's own number)")
	flag.StringVar(&p.disk, "disk", os.TempDir(), "folder on a real disk, in which a bus keeps its data")
	flag.StringVar(&p.only, "only", "", "text that a load's name must hold, in the scenarios of width")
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
	if p.messages < 0 {
		return p, errors.New("-messages must not be negative")
	}
	var err error
	if p.disk, err = filepath.Abs(p.disk); err != nil { // RabbitMQ starts in a folder of its own.
		return p, fmt.Errorf("-disk: %w", err)
	}
	if p.scenarios, err = choose(scenarios, *scenarioNames); err != nil {
		return p, fmt.Errorf("-scenarios: %w", err)
	}
	if p.servers, err = choose(servers(*weir), *serverNames); err != nil {
		return p, fmt.Errorf("-servers: %w", err)
	}
	// A server that no chosen scenario uses need not be installed.
	p.servers = slices.DeleteFunc(p.servers, func(s server) bool {
		return !slices.ContainsFunc(p.scenarios, func(sc scenario) bool { return len(sc.entrants([]server{s})) > 0 })
	})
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

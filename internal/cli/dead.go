package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/weirproxy/weir/client"
)

func deadCommand() *cli.Command {
	return connected(&cli.Command{
		Name:      "dead",
		Usage:     "list a group's dead letters, replay them or discard them; alone, count each group's",
		ArgsUsage: "[GROUP [ID ...]]",
		UsageText: "weir dead\nweir dead mail\nweir dead mail --discard ID\nweir dead mail --replay    # all of them",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "replay", Usage: "give them back to the group"},
			&cli.BoolFlag{Name: "discard", Usage: "drop them for good"},
			&cli.IntFlag{Name: "limit", Value: 100, Usage: "list at most `N`"},
			&cli.StringFlag{Name: "cursor", Usage: "list those after an earlier page's `CURSOR`"},
		},
	}, runDead)
}

func runDead(ctx context.Context, c *client.Client, cmd *cli.Command) error {
	group, ids, replay, discard := cmd.Args().First(), cmd.Args().Tail(), cmd.Bool("replay"), cmd.Bool("discard")
	switch {
	case replay && discard, (replay || discard) && group == "", len(ids) > 0 && !replay && !discard:
		return usageError(ctx, cmd, errors.New("name one group; ids go with either --replay or --discard"), true)
	case replay:
		return takeDead(ctx, c, cmd, c.Replay, "replayed")
	case discard:
		return takeDead(ctx, c, cmd, c.Discard, "discarded")
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	stop := showProgress(waitingForNode)
	if group == "" {
		all, err := c.Groups(ctx)
		stop()
		if err != nil {
			return err
		}
		all.Groups = slices.DeleteFunc(all.Groups, func(g client.Group) bool { return g.Dead == 0 })
		return present(cmd, all, showDeadCounts)
	}
	page, err := c.DeadLetters(ctx, group, cmd.String("cursor"), cmd.Int("limit"))
	stop()
	if err != nil {
		if _, notQueue := c.Queue(ctx, group); notQueue == nil {
			return fmt.Errorf("%w; for the queue, see weir jobs --queue %s --state failed", err, group)
		}
		return err
	}
	return present(cmd, page, showDeadLetters)
}

func takeDead(ctx context.Context, c *client.Client, cmd *cli.Command, take func(context.Context, string, client.Selection) (client.Selected, error), done string) error {
	group := cmd.Args().First()
	stop := showProgress(func(ctx context.Context) string {
		if g, err := c.Group(ctx, group); err == nil {
			return count(g.Dead, "dead letter") + " left"
		}
		return waitingForNode(ctx)
	})
	taken, err := take(ctx, group, client.Selection{IDs: append([]string(nil), cmd.Args().Tail()...)})
	stop()
	if err != nil {
		return err
	}
	err = present(cmd, taken, func(s client.Selected) { fmt.Println(done, count(*cmp.Or(s.Replayed, s.Discarded), "dead letter")) })
	if err == nil && len(taken.Missing) > 0 {
		return errors.New("no dead letter has the id " + strings.Join(taken.Missing, " or "))
	}
	return err
}

const noDeadLetters = "there are no dead letters"

func showDeadCounts(all client.Groups) {
	if len(all.Groups) == 0 {
		fmt.Println(noDeadLetters)
		return
	}
	table := newTable(os.Stdout)
	defer table.Flush()
	fmt.Fprintln(table, "GROUP\tDEAD")
	for _, g := range all.Groups {
		fmt.Fprintf(table, "%s\t%d\n", g.Name, g.Dead)
	}
}

func showDeadLetters(page client.DeadLetters) {
	if len(page.Messages) == 0 {
		fmt.Println(noDeadLetters)
		return
	}
	table := newTable(os.Stdout)
	defer table.Flush()
	fmt.Fprintln(table, "ID\tTOPIC\tDIED\tATTEMPTS\tERROR\tBODY")
	for _, m := range page.Messages {
		fmt.Fprintf(table, "%s\t%s\t%s ago\t%d\t%.120s\t%.80s\n", m.ID, m.Topic, time.Since(m.Died).Round(time.Second), m.Attempts, printable(m.Error), bodyOf(m.Message))
	}
	printCursor(table, page.Cursor)
}

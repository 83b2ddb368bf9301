package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
)

func jobsCommand() *cli.Command {
	return connected(&cli.Command{
		Name:      "jobs",
		Usage:     "list jobs, the newest first; or add, show, cancel or retry one",
		ArgsUsage: "[add QUEUE [PAYLOAD] | show ID | cancel ID | retry ID | retry --queue QUEUE]",
		UsageText: "weir jobs --queue orders --state failed\n" +
			`weir jobs add reports '{"kind": "sales"}' --wait 30s` + "\n" +
			"weir jobs show ID\nweir jobs cancel ID\nweir jobs retry ID\n" +
			"weir jobs retry --queue orders    # all that have failed",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "queue", Usage: "list those of this `QUEUE`, or retry all its failed ones"},
			&cli.StringFlag{Name: "state", Usage: "list those in this `STATE`"},
			&cli.IntFlag{Name: "limit", Value: 100, Usage: "list at most `N`"},
			&cli.StringFlag{Name: "cursor", Usage: "list those after an earlier page's `CURSOR`"},
			&cli.DurationFlag{Name: "wait", Usage: "wait this `DURATION` for the job to end, and fail unless it succeeds", HideDefault: true},
			&cli.IntFlag{Name: "priority", Value: config.DefaultPriority, Usage: "add it with this `PRIORITY`, from 0 to 9"},
			&cli.StringFlag{Name: "delay", Usage: "add it to run after this `DURATION`"},
			&cli.StringFlag{Name: "idempotency-key", Usage: "add it unless one has this `KEY`"},
		},
	}, runJobs)
}

func runJobs(ctx context.Context, c *client.Client, cmd *cli.Command) (err error) {
	args, wait := cmd.Args(), cmd.Duration("wait")
	if wait < 0 || wait > config.MaxWait {
		return fmt.Errorf("--wait: must be from 0s to %s", config.Lifetime(config.MaxWait))
	}
	if err := refuseIdleFlags(cmd); err != nil {
		return usageError(ctx, cmd, err, true)
	}
	if retriesQueue(cmd) {
		return retryFailed(ctx, c, cmd)
	}
	payload, err := payloadOf(args)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout+wait)
	defer cancel()
	stop := showProgress(waitingForNode)
	defer stop()
	var job client.Job
	switch verb, n := args.First(), args.Len(); {
	case n == 0 || verb == "list" && n == 1:
		page, err := c.Jobs(ctx, client.JobFilter{
			Queue: cmd.String("queue"), State: client.State(cmd.String("state")), Cursor: cmd.String("cursor"), Limit: cmd.Int("limit"),
		})
		stop()
		if err != nil {
			return err
		}
		return present(cmd, page, showJobs)
	case verb == "add" && (n == 2 || n == 3):
		job, err = c.AddJob(ctx, client.NewJob{
			Queue: args.Get(1), Payload: payload, Priority: new(cmd.Int("priority")), Delay: client.Duration(cmd.String("delay")),
			IdempotencyKey: cmd.String("idempotency-key"),
		})
	case verb == "show" && n == 2, n == 1 && len(verb) > len("cancel"):
		job, err = c.Job(ctx, args.Get(n-1), 0)
	case verb == "cancel" && n == 2:
		job, err = c.Cancel(ctx, args.Get(1))
	case verb == "retry" && n == 2:
		job, err = c.Retry(ctx, args.Get(1))
	default:
		return usageError(ctx, cmd, errors.New("write add and a queue, or show, cancel or retry and one id"), true)
	}
	stop()
	if err == nil && wait > 0 {
		job, err = awaitJob(ctx, c, job, wait)
	}
	if err != nil {
		return err
	}
	if err = present(cmd, job, showJob); err == nil && wait > 0 && job.State != client.Succeeded {
		return fmt.Errorf("the job's state is %s", job.State)
	}
	return err
}

func retriesQueue(cmd *cli.Command) bool {
	return cmd.Args().First() == "retry" && cmd.NArg() == 1 && cmd.String("queue") != ""
}

// refuseIdleFlags returns an error for a flag that belongs to another form of the command.
func refuseIdleFlags(cmd *cli.Command) error {
	takes := []string{"wait"}
	switch verb := cmd.Args().First(); {
	case verb == "" || verb == "list":
		takes = []string{"queue", "state", "limit", "cursor"}
	case verb == "add":
		takes = append(takes, "priority", "delay", "idempotency-key")
	case retriesQueue(cmd):
		takes = []string{"queue"}
	}
	for _, name := range []string{"queue", "state", "limit", "cursor", "wait", "priority", "delay", "idempotency-key"} {
		if cmd.IsSet(name) && !slices.Contains(takes, name) {
			return fmt.Errorf("--%s does nothing here; this form takes --%s", name, strings.Join(takes, ", --"))
		}
	}
	return nil
}

// payloadOf returns that of add, and otherwise nil.
func payloadOf(args cli.Args) (payload []byte, err error) {
	if args.First() != "add" {
		return nil, nil
	}
	if payload = []byte(cmp.Or(args.Get(2), "null")); string(payload) == "-" {
		if payload, err = io.ReadAll(io.LimitReader(os.Stdin, int64(2*config.MaxMessage))); err != nil {
			return nil, err
		}
	}
	if payload = bytes.TrimPrefix(payload, []byte("\uFEFF")); !json.Valid(payload) {
		return nil, errors.New(`the payload must be JSON of at most 1MB, such as '{"id": 42}' or '"text"'`)
	}
	return payload, nil
}

func awaitJob(ctx context.Context, c *client.Client, job client.Job, wait time.Duration) (client.Job, error) {
	defer showProgress(func(ctx context.Context) string {
		now, err := c.Job(ctx, job.ID, 0)
		if err != nil {
			return waitingForNode(ctx)
		}
		return strings.TrimSuffix(fmt.Sprintf("the job is %s: %s", now.State, printable(cmp.Or(string(now.Progress), "null"))), ": null")
	})()
	ended, err := c.Job(ctx, job.ID, wait)
	ended.Duplicate = job.Duplicate
	if err != nil {
		return job, fmt.Errorf("waiting for job %s: %w", job.ID, err)
	}
	return ended, nil
}

func showJobs(page client.Jobs) {
	if len(page.Jobs) == 0 {
		fmt.Println("there are no such jobs")
		return
	}
	table := newTable(os.Stdout)
	defer table.Flush()
	fmt.Fprintln(table, "ID\tQUEUE\tSTATE\tATTEMPTS\tCREATED\tERROR")
	for _, j := range page.Jobs {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s ago\t%.120s\n", j.ID, j.Queue, j.State, j.Attempts, time.Since(j.Created).Round(time.Second), printable(j.Error))
	}
	printCursor(table, page.Cursor)
}

func printCursor(table io.Writer, cursor string) {
	if cursor != "" {
		fmt.Fprintln(table, "there are more: add --cursor", cursor)
	}
}

func showJob(j client.Job) {
	table := newTable(os.Stdout)
	defer table.Flush()
	fmt.Fprintf(table, "id\t%s\nqueue\t%s\nstate\t%s\nattempts\t%d\n", j.ID, j.Queue, j.State, j.Attempts)
	if !j.RunAt.IsZero() {
		fmt.Fprintf(table, "run at\t%s\n", j.RunAt.Local().Format(time.DateTime))
	}
	for _, line := range [][2]string{{"payload", string(j.Payload)}, {"progress", string(j.Progress)}, {"result", string(j.Result)}, {"error", j.Error}} {
		if line[1] != "" && line[1] != "null" {
			fmt.Fprintf(table, "%s\t%s\n", line[0], printable(line[1]))
		}
	}
	fmt.Fprintln(table, "\nAT\tSTATE\tBY\tERROR")
	for _, e := range j.History {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", e.At.Local().Format(time.DateTime+".000"), e.State, printable(e.By), printable(e.Error))
	}
}

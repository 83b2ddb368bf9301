package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/backup"
)

func backupCommand() *cli.Command {
	return connected(&cli.Command{
		Name:      "backup",
		Usage:     "write all that the running node stores to a file",
		ArgsUsage: "FILE",
		UsageText: "weir backup monday.weir\nweir backup - | age -p > monday.weir.age",
		Flags:     []cli.Flag{&cli.BoolFlag{Name: "force", Usage: "replace the file if it exists"}},
	}, runBackup)
}

func runBackup(ctx context.Context, c *client.Client, cmd *cli.Command) error {
	name, err := fileArgument(ctx, cmd, os.Stdout)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP) // so that no part of a file stays
	defer stop()
	var held client.Backup
	download := func(to io.Writer) error {
		file, err := c.Backup(ctx)
		if err != nil {
			return err
		}
		defer file.Close()
		meter := newMeter(file, "backing up", 0)
		defer meter.stop()
		if held, err = backup.Verify(io.TeeReader(meter, to)); errors.Is(err, backup.ErrCut) {
			return errors.New("the backup has failed: the node has stopped sending it; see its log, and try again")
		} else if err != nil {
			return errors.New("the backup has failed: " + err.Error()) // which is not for lack of a node to reach
		}
		return nil
	}
	report := os.Stdout
	if name == "-" {
		report, name, err = os.Stderr, "standard output", download(os.Stdout)
	} else {
		err = writeWhole(name, cmd.Bool("force"), download)
	}
	if err != nil {
		return err
	}
	return presentTo(report, cmd, held, func(b client.Backup) { showBackup(report, "backed up to "+name, b) })
}

// fileArgument returns the one argument, which may be - for a standard stream unless that is a terminal.
func fileArgument(ctx context.Context, cmd *cli.Command, standard *os.File) (string, error) {
	name := cmd.Args().First()
	if cmd.NArg() != 1 || name == "" {
		return "", usageError(ctx, cmd, errors.New("name one file, or - for a pipe"), true)
	}
	if name == "-" && isTerminal(standard) {
		return "", errors.New("a backup is not text; name a file, or use a pipe")
	}
	return name, nil
}

func showBackup(out io.Writer, title string, b client.Backup) {
	fmt.Fprintf(out, "%s: backup %s of %s\n", title, b.ID, b.Created.Format(time.RFC3339))
	table := newTable(out)
	for _, row := range []struct {
		what  string
		count int
	}{
		{"groups", b.Groups},
		{"messages in backlogs", b.Messages},
		{"delayed messages and retries", b.Delayed},
		{"dead letters", b.DeadLetters},
		{"idempotency keys", b.Keys},
		{"ids acked at QoS 2", b.Acked},
		{"queues", b.Queues},
		{"open jobs", b.OpenJobs},
		{"ended jobs", b.EndedJobs},
		{"schedules", b.Schedules},
		{"switches", b.Switches},
		{"filter additions", b.Additions},
	} {
		fmt.Fprintf(table, "  %s\t%d\n", row.what, row.count)
	}
	table.Flush()
	if b.WithoutBacklogs {
		fmt.Fprintln(out, "The groups' backlogs are NOT in this backup: they stay in RabbitMQ.")
	}
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"text/tabwriter"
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

// writeWhole gives a file its name only once all of it is on disk.
func writeWhole(name string, replace bool, write func(io.Writer) error) error {
	exists := fmt.Errorf("%s exists; choose another name, or replace it with --force", name)
	if old, err := os.Lstat(name); err == nil && !old.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; name one, or - for standard output", name)
	} else if err == nil && !replace {
		return exists
	}
	dir, err := os.Open(filepath.Dir(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	file, err := os.CreateTemp(dir.Name(), ".weir-backup-*")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", name, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if !replace { // one may have been made meanwhile
		if err = os.Link(file.Name(), name); errors.Is(err, fs.ErrExist) {
			return exists
		}
	}
	if replace || err != nil { // some file systems have no links
		if err := os.Rename(file.Name(), name); err != nil {
			return err
		}
	}
	return dir.Sync()
}

func restoreCommand() *cli.Command {
	cmd := connected(&cli.Command{
		Name:      "restore",
		Usage:     "add a backup to the running node",
		ArgsUsage: "FILE",
		UsageText: "weir restore monday.weir\nweir restore --check monday.weir\nage -d monday.weir.age | weir restore -",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "merge", Usage: "add it though the node holds messages"},
			&cli.BoolFlag{Name: "check", Usage: "only verify the file and say what it holds, with no node"},
		},
	}, runRestore)
	withNode := cmd.Action
	cmd.Action = func(ctx context.Context, cmd *cli.Command) error {
		if cmd.Bool("check") {
			return runRestore(ctx, nil, cmd)
		}
		return withNode(ctx, cmd)
	}
	return cmd
}

// runRestore only checks the file if there is no client.
func runRestore(ctx context.Context, c *client.Client, cmd *cli.Command) error {
	name, err := fileArgument(ctx, cmd, os.Stdin)
	file := os.Stdin
	if err == nil && name != "-" {
		file, err = os.Open(name)
	}
	if err != nil {
		return err
	}
	defer file.Close()
	var size int64
	rereadable := false
	if info, err := file.Stat(); name == "-" {
		name = "standard input"
	} else if err == nil && (info.Mode().IsRegular() || info.IsDir()) {
		size, rereadable = info.Size(), true
	}
	if c == nil || rereadable { // what can be read only once is left to the node, which checks it too
		meter := newMeter(file, "checking", size)
		held, err := backup.Verify(meter)
		if meter.stop(); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		} else if c == nil {
			return present(cmd, held, func(b client.Backup) { showBackup(os.Stdout, name+" is whole", b) })
		}
		if _, err := file.Seek(0, io.SeekStart); err != nil {
			return err
		}
	}
	meter := newMeter(file, "restoring", size)
	restored, err := c.Restore(ctx, meter, cmd.Bool("merge"))
	meter.stop()
	if _, refused := errors.AsType[*client.Error](err); err != nil && !refused && meter.read.Load() > 0 {
		return errors.New("the restore was interrupted; run it again to go on from where it was: " + err.Error())
	} else if err != nil {
		return err
	}
	return present(cmd, restored, func(r client.Restored) { showRestored(name, r) })
}

func showBackup(out io.Writer, title string, b client.Backup) {
	fmt.Fprintf(out, "%s: backup %s of %s\n", title, b.ID, b.Created.Format(time.RFC3339))
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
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
	if table.Flush(); b.WithoutBacklogs {
		fmt.Fprintln(out, "The groups' backlogs are NOT in this backup: they stay in RabbitMQ.")
	}
}

func showRestored(name string, r client.Restored) {
	showBackup(os.Stdout, "restored "+name, r.Backup)
	if e := r.Earlier; e == r.Holdings && e != (client.Holdings{}) {
		fmt.Println("All of it had been restored here before, so nothing is added.")
	} else if e != (client.Holdings{}) {
		fmt.Printf("An interrupted restore had stored %s and %s of these.\n", count(e.Messages+e.Delayed+e.DeadLetters, "message"), count(e.OpenJobs+e.EndedJobs, "job"))
	}
	if r.KnownJobs > 0 {
		fmt.Printf("Skipped %s that the node has already.\n", count(r.KnownJobs, "job"))
	}
	for _, what := range r.Detached {
		fmt.Printf("The %s is detached: it keeps its backlog, and delivers none until the configuration has what it needs.\n", what)
	}
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/backup"
)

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
		meter.stop()
		if err != nil {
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

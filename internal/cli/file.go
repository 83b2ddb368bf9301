package cli

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/urfave/cli/v3"
)

//go:embed starter.yaml
var starter []byte

func initCommand() *cli.Command {
	return &cli.Command{
		Name:  "init",
		Usage: "write a configuration file to start from",
		Flags: []cli.Flag{configFlag()},
		Action: func(_ context.Context, cmd *cli.Command) error {
			name := cmd.String("config")
			file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s exists already; move it away, or name another file with -c", name)
			}
			if err != nil {
				return err
			}
			_, err = file.Write(starter)
			if err = errors.Join(err, file.Close()); err == nil {
				fmt.Printf("wrote %s; put your backend's URL in it, then start weir run\n", name)
			}
			return err
		},
	}
}

func checkCommand() *cli.Command {
	return &cli.Command{
		Name:  "check",
		Usage: "check a configuration file without running it",
		Flags: sourceFlags(),
		Action: func(_ context.Context, cmd *cli.Command) error {
			name := cmd.String("config")
			cfg, err := sourceOf(cmd).Load()
			if err == nil {
				counts := count(len(cfg.Routes), "route") + ", " + count(len(cfg.Upstreams), "upstream")
				if len(cfg.Groups) > 0 {
					counts += ", " + count(len(cfg.Groups), "group")
				}
				if len(cfg.Queues) > 0 {
					counts += ", " + count(len(cfg.Queues), "queue")
				}
				fmt.Printf("%s is valid: %s\n", name, counts)
			}
			return explainMissing(err, name)
		},
	}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

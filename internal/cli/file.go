package cli

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v3"

	"github.com/weirproxy/weir/internal/config"
)

//go:embed starter.yaml
var starter []byte

// schemaFile is named in the starter's first line.
const schemaFile = "weir.schema.json"

func initCommand() *cli.Command {
	return &cli.Command{
		Name:      "init",
		Usage:     "write a configuration file to start from, and its schema for editors",
		UsageText: "weir init\nweir init -c new.yaml",
		Flags:     []cli.Flag{configFlag()},
		Action: func(_ context.Context, cmd *cli.Command) error {
			name := cmd.String("config")
			err := writeNew(name, starter)
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s exists already; move it away, or name another file with -c", name)
			}
			if err != nil {
				return err
			}
			fmt.Printf("wrote %s; put your backend's URL in it, then start weir run\n", name)
			schema := filepath.Join(filepath.Dir(name), schemaFile)
			if err = writeNew(schema, config.Schema()); err == nil {
				fmt.Printf("wrote %s, with which editors complete and check it\n", schema)
			} else if errors.Is(err, fs.ErrExist) {
				return nil
			}
			return err
		},
	}
}

func writeNew(name string, content []byte) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

func schemaCommand() *cli.Command {
	return &cli.Command{
		Name:      "schema",
		Usage:     "print the configuration file's JSON Schema, for editors",
		UsageText: "weir schema > " + schemaFile,
		Action: func(context.Context, *cli.Command) error {
			_, err := os.Stdout.Write(config.Schema())
			return err
		},
	}
}

func checkCommand() *cli.Command {
	return &cli.Command{
		Name:      "check",
		Usage:     "check a configuration file without running it",
		UsageText: "weir check\nweir check -c shop.yaml",
		Flags:     sourceFlags(),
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

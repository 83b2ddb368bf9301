package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/datadir"
)

const callTimeout = 30 * time.Second

// remote completes a command that calls the API and shows the reply, as JSON if asked.
func remote[Reply any](
	cmd *cli.Command, call func(context.Context, *client.Client, *cli.Command) (Reply, error), show func(Reply),
) *cli.Command {
	return connected(cmd, func(ctx context.Context, c *client.Client, cmd *cli.Command) error {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		stop := showProgress(waitingForNode)
		reply, err := call(ctx, c, cmd)
		stop()
		if err == nil {
			err = present(cmd, reply, show)
		}
		return err
	})
}

func present[Reply any](cmd *cli.Command, reply Reply, show func(Reply)) error {
	return presentTo(os.Stdout, cmd, reply, show)
}

func presentTo[Reply any](out io.Writer, cmd *cli.Command, reply Reply, show func(Reply)) error {
	if !cmd.Bool("json") {
		show(reply)
		return nil
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(reply)
}

// connected completes a command that needs a client of the API.
func connected(cmd *cli.Command, run func(context.Context, *client.Client, *cli.Command) error) *cli.Command {
	cmd.Flags = append(cmd.Flags,
		&cli.StringFlag{Name: "api", Sources: cli.EnvVars("WEIR_API"), Usage: "the API's `ADDRESS`", DefaultText: "the file's, or " + config.DefaultAPI},
		&cli.StringFlag{Name: "data", Usage: "the data `FOLDER` that holds the token", DefaultText: "the file's, or " + config.DefaultData},
		configFlag(),
		&cli.BoolFlag{Name: "json", Usage: "print JSON"},
	)
	cmd.Action = func(ctx context.Context, cmd *cli.Command) error {
		address, token, err := locate(cmd)
		if err != nil {
			return err
		}
		return explainRemote(run(ctx, client.New(address, token), cmd), address)
	}
	return cmd
}

// locate finds the API and its token: in the flags and the environment, or else where the node would.
func locate(cmd *cli.Command) (address, token string, err error) {
	file := cmd.String("config")
	if _, err := os.Stat(file); err != nil && cmd.IsSet("config") {
		return "", "", err
	}
	api, data := config.Locate(file)
	address = cmp.Or(cmd.String("api"), api.Listen.String())
	if token = cmp.Or(os.Getenv("WEIR_TOKEN"), api.Token); token == "" {
		if token, err = datadir.Dir(cmp.Or(cmd.String("data"), data)).Token(); err != nil {
			err = fmt.Errorf("no token: %w; start weir here, or set WEIR_TOKEN, --data or -c", err)
		}
	}
	return address, token, err
}

func explainRemote(err error, address string) error {
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status == http.StatusUnauthorized {
		return fmt.Errorf("the API at %s refused the token; set WEIR_TOKEN, or --data to that node's data folder", address)
	}
	if unreachable, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("cannot reach the API at %s: %w; is weir running? If it is elsewhere, set --api", address, unreachable.Err)
	}
	return err
}

func newTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }

package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"

	"github.com/urfave/cli/v3"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
)

func publishCommand() *cli.Command {
	return connected(&cli.Command{
		Name:      "publish",
		Usage:     "publish a message, from an argument or standard input",
		ArgsUsage: "TOPIC [BODY]",
		UsageText: `weir publish price.changed '{"sku": 42}'` + "\n" +
			"weir publish report.ready --delay 1h --header Content-Type:text/csv < report.csv\n" +
			"weir publish order.created --lines < orders.jsonl",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "key", Usage: "deliver it after the earlier ones with this `KEY`"},
			&cli.StringFlag{Name: "idempotency-key", Usage: "make a repeat with this `KEY` a duplicate"},
			&cli.StringFlag{Name: "delay", Usage: "deliver it after this `DURATION`"},
			&cli.StringSliceFlag{Name: "header", Aliases: []string{"H"}, Usage: "add a header, as `NAME:VALUE`"},
			&cli.BoolFlag{Name: "lines", Usage: "publish each line of standard input that is not blank"},
		},
	}, runPublish)
}

func runPublish(ctx context.Context, c *client.Client, cmd *cli.Command) (err error) {
	args := cmd.Args()
	p := client.Publication{
		Topic: args.First(), Key: cmd.String("key"), IdempotencyKey: cmd.String("idempotency-key"), Delay: client.Duration(cmd.String("delay")), Headers: map[string]string{},
	}
	for _, field := range cmd.StringSlice("header") {
		name, value, ok := strings.Cut(field, ":")
		p.Headers[name] = strings.TrimSpace(value)
		if !ok {
			return fmt.Errorf("--header: write %q as NAME:VALUE", field)
		}
	}
	switch {
	case args.Len() == 0 || args.Len() > 2:
		return usageError(ctx, cmd, errors.New("name the topic, and then the body as one argument"), true)
	case cmd.Bool("lines") && (args.Len() > 1 || p.IdempotencyKey != ""):
		return usageError(ctx, cmd, errors.New("--lines takes neither a body nor --idempotency-key"), true)
	case cmd.Bool("lines"):
		n, err := publishLines(ctx, c, p)
		if err != nil {
			return fmt.Errorf("stopped after %s: %w", count(n, "message"), err)
		}
		return present(cmd, map[string]int{"published": n}, func(map[string]int) { fmt.Println("published", count(n, "message")) })
	case args.Len() == 2 && args.Get(1) != "-":
		p.BodyBase64 = []byte(args.Get(1))
	default:
		if p.BodyBase64, err = io.ReadAll(io.LimitReader(os.Stdin, int64(config.MaxMessage)+1)); err != nil {
			return err
		}
	}
	stop := showProgress(waitingForNode)
	results, err := publish(ctx, c, p)
	stop()
	if err != nil {
		return err
	}
	return present(cmd, results[0], func(r client.Published) {
		if r.Duplicate {
			fmt.Println("duplicate of", r.ID)
		} else {
			fmt.Println("published", r.ID)
		}
	})
}

// publish returns the results of the messages that were taken, and the first one's error that was not.
func publish(ctx context.Context, c *client.Client, batch ...client.Publication) (taken []client.Published, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := c.PublishBatch(ctx, batch...)
	for _, r := range reply.Results {
		if r.Error == "" {
			taken = append(taken, r)
		} else if err == nil {
			err = errors.New(r.Error)
		}
	}
	return taken, err
}

// publishLines sends what it has whenever the input pauses, so that it can follow a pipe.
func publishLines(ctx context.Context, c *client.Client, p client.Publication) (n int, err error) {
	var batch []client.Publication
	var done atomic.Int64
	if !isTerminal(os.Stdin) { // where it would wipe out what is being typed
		defer showProgress(func(context.Context) string { return "publishing: " + count(int(done.Load()), "message") })()
	}
	for input, size, ended := bufio.NewReaderSize(os.Stdin, int(config.MaxMessage)+8), 0, false; !ended; {
		line, err := input.ReadSlice('\n')
		ended = errors.Is(err, io.EOF)
		if errors.Is(err, bufio.ErrBufferFull) {
			err = errors.New("a line is longer than " + config.MaxMessage.String())
		}
		if err != nil && !ended {
			return n, err
		}
		if line = bytes.TrimPrefix(line, []byte("\uFEFF")); len(bytes.TrimSpace(line)) > 0 {
			p.BodyBase64 = bytes.Clone(bytes.TrimRight(line, "\r\n"))
			batch, size = append(batch, p), size+len(line)
		}
		if len(batch) > 0 && (len(batch) == client.MaxBatch || size > int(config.MaxMessage) || input.Buffered() == 0) {
			taken, err := publish(ctx, c, batch...)
			n, batch, size = n+len(taken), nil, 0
			if err != nil {
				return n, err
			}
			done.Store(int64(n))
		}
	}
	return n, nil
}

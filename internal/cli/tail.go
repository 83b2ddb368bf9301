package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/urfave/cli/v3"

	"github.com/weirproxy/weir/client"
)

func tailCommand() *cli.Command {
	return connected(&cli.Command{
		Name:      "tail",
		Usage:     "print messages as they are published, without taking them from any group",
		ArgsUsage: "[TOPIC ...]",
		UsageText: "weir tail\nweir tail 'order.>' user.registered --json",
		Flags:     []cli.Flag{&cli.IntFlag{Name: "count", Aliases: []string{"n"}, Usage: "stop after `N` messages", HideDefault: true}},
	}, runTail)
}

func runTail(ctx context.Context, c *client.Client, cmd *cli.Command) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	topics, left := cmd.Args().Slice(), cmd.Int("count")
	if len(topics) == 0 {
		topics = []string{">"}
	}
	lines := json.NewEncoder(os.Stdout)
	lines.SetEscapeHTML(false)
	for m, err := range c.Stream(ctx, topics, func() { fmt.Fprintln(os.Stderr, "listening on", strings.Join(topics, ", ")) }) {
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
		case cmd.Bool("json"):
			err = lines.Encode(m)
		default:
			_, err = fmt.Println(m.Published.Local().Format(time.TimeOnly+".000"), m.Topic, m.ID, bodyOf(m))
		}
		left--
		if err != nil || left == 0 {
			return err
		}
	}
	return nil
}

func bodyOf(m client.Message) string { return printable(string(m.Body) + string(m.BodyBase64)) }

// printable escapes what a terminal would act on, or could not show.
func printable(text string) string {
	isPlain := func(c rune) bool { return unicode.IsGraphic(c) && c != unicode.ReplacementChar }
	if strings.ContainsFunc(text, func(c rune) bool { return !isPlain(c) }) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/node"
)

func explainCommand() *cli.Command {
	cmd := connected(&cli.Command{
		Name:      "explain",
		Usage:     "show a request's route, guards and cache key, what the backend gets, and why its reply is stored or not",
		ArgsUsage: "URL",
		UsageText: "weir explain /products/42\n" +
			"weir explain -H 'Cookie: region=eu' https://shop.example/products/42\n" +
			"weir explain --live /products/42\n" +
			"weir explain -X POST --body '{\"sku\": 42}' /orders",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "method", Aliases: []string{"X"}, Usage: "the `METHOD`; only GET and HEAD are really sent", DefaultText: "GET, or POST with a body"},
			&cli.StringSliceFlag{Name: "header", Aliases: []string{"H"}, Usage: "one `HEADER`, as 'Name: value'"},
			&cli.StringFlag{Name: "body", Aliases: []string{"d"}, Usage: "the request's body, as `TEXT`"},
			&cli.StringFlag{Name: "ip", Usage: "the client's `ADDRESS`", DefaultText: "127.0.0.1"},
			&cli.BoolFlag{Name: "live", Usage: "ask the running node, which knows its switches, filters and cache; the default with --api, or without a file"},
			&cli.StringFlag{Name: "upstream", Usage: "as weir run would with this backend's `URL`, and no file"},
		},
	}, func(ctx context.Context, c *client.Client, cmd *cli.Command) error {
		stop := showProgress(waitingForNode)
		e, err := c.Explain(ctx, questionOf(cmd))
		stop()
		if err != nil {
			return err
		}
		return present(cmd, e, showExplanation)
	})
	askNode := cmd.Action
	cmd.Action = func(ctx context.Context, cmd *cli.Command) error {
		_, err := os.Stat(cmd.String("config"))
		switch live := cmd.Bool("live") || cmd.String("api") != os.Getenv("WEIR_API"); {
		case cmd.NArg() != 1:
			return usageError(ctx, cmd, errors.New("give one URL or path"), true)
		case cmd.IsSet("upstream") && (live || cmd.IsSet("config")):
			return errors.New("--upstream takes the place of a file and of a running node; give only one of them")
		case live:
			return askNode(ctx, cmd)
		case errors.Is(err, fs.ErrNotExist) && !cmd.IsSet("upstream") && !cmd.IsSet("config"):
			if err := askNode(ctx, cmd); err != nil {
				return fmt.Errorf("%w; to explain without a running node, give -c or --upstream", err)
			}
			return nil
		}
		return explainOffline(ctx, cmd)
	}
	return cmd
}

func questionOf(cmd *cli.Command) client.Question {
	q := client.Question{URL: cmd.Args().First(), Method: cmd.String("method"), Headers: cmd.StringSlice("header"), Body: cmd.String("body"), IP: cmd.String("ip")}
	if q.Body != "" {
		q.Method = cmp.Or(q.Method, http.MethodPost)
	}
	if !strings.HasPrefix(q.URL, "/") && !strings.Contains(q.URL, "://") { // as curl takes it
		q.URL = "http://" + q.URL
	}
	return q
}

func explainOffline(ctx context.Context, cmd *cli.Command) error {
	cfg, err := config.Source{File: cmd.String("config"), Upstream: cmd.String("upstream")}.Load()
	if err != nil {
		return err
	}
	slog.SetDefault(slog.New(slog.DiscardHandler))
	stop := showProgress(func(context.Context) string { return "waiting for the backend" })
	e, err := node.Explain(ctx, cfg, questionOf(cmd))
	stop()
	if err != nil {
		return err
	}
	return present(cmd, e, showExplanation)
}

func showExplanation(e client.Explanation) {
	table := newTable(os.Stdout)
	defer table.Flush()
	writeExplanation(table, "", e)
}

func writeExplanation(w io.Writer, indent string, e client.Explanation) {
	section := func(label string, lines ...string) {
		for _, line := range lines {
			fmt.Fprintf(w, "%s%s\t%s\n", indent, label, printable(line))
			label = ""
		}
	}
	section("request", e.Method+" "+e.URL)
	if e.Route == "" {
		section("route", "none")
	} else {
		section("route", strings.Join(append([]string{e.Route + " (" + e.Pattern + ")"}, joined(e.Params, " = ")...), ", "))
		section("guards", guardLines(e.Guards)...)
	}
	if e.Switch != "" {
		section("switch", string(e.Switch))
	}
	if c := e.Cache; c != nil {
		section("cache", c.Rule)
		section("key", joined(c.Key, ": ")...)
		section("tags", c.Tags...)
	}
	for _, call := range e.Calls {
		label := "sent"
		if !call.Sent && e.Status == 0 {
			label = "would send"
		}
		section(label, append([]string{strings.TrimSpace(call.Method + " " + call.Target + " to " + call.To)}, joined(call.Header, ": ")...)...)
		section("withheld", joined(call.Withheld, ": ")...)
		section("reply", replyLines(call)...)
	}
	if c := e.Cache; c != nil && c.Stored {
		section("stored", "yes: "+c.Why)
	} else if c != nil {
		section("stored", strings.Replace("no ("+c.Reason+"): ", " ()", "", 1)+c.Why)
	}
	if c := e.Cache; c != nil && c.Held != "" {
		section("held now", c.Held)
	}
	section("answer", answerLine(e))
	for _, part := range e.Parts {
		fmt.Fprintln(w)
		writeExplanation(w, indent+"    ", part)
	}
}

func joined(notes []client.Note, between string) (lines []string) {
	for _, n := range notes {
		lines = append(lines, n.Name+between+cmp.Or(n.Value, "(none)"))
	}
	return lines
}

func guardLines(checks []client.Check) (lines []string) {
	for _, c := range checks {
		lines = append(lines, fmt.Sprintf("%s %s: %s", c.Name, c.Verdict, c.Rule))
	}
	if lines == nil {
		return []string{"none"}
	}
	return lines
}

func replyLines(call client.UpstreamCall) []string {
	took := time.Duration(call.Seconds * float64(time.Second)).Round(100 * time.Microsecond)
	switch {
	case !call.Sent:
		return nil
	case call.Error != "":
		return []string{fmt.Sprintf("none, after %s: %s", took, call.Error)}
	}
	return append([]string{fmt.Sprintf("%d from %s in %s", call.Status, call.Server, took)}, joined(call.Reply, ": ")...)
}

func answerLine(e client.Explanation) string {
	switch {
	case e.Status == 0:
		return "not known, since explain makes no writes"
	case e.Error != "":
		return fmt.Sprintf("%d from weir: %s", e.Status, e.Error)
	case e.Degraded != "":
		return fmt.Sprintf("%d, degraded: %s", e.Status, e.Degraded)
	}
	return fmt.Sprint(e.Status)
}

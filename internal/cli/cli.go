// Package cli is the weir command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/weirproxy/weir/internal/config"
)

// Main runs the command line and returns its exit code.
func Main(args []string) int {
	root := &cli.Command{
		Name:    "weir",
		Usage:   "keep HTTP backends alive under a surge",
		Version: version(),
		UsageText: "weir run --upstream http://localhost:3000\n" +
			"weir status\n" +
			"weir switch --help",
		CustomRootCommandHelpTemplate:   withExamples(cli.RootCommandHelpTemplate),
		EnableShellCompletion:           true,
		ConfigureShellCompletionCommand: configureCompletion,
		Commands: []*cli.Command{
			demoCommand(),
			runCommand(), initCommand(), checkCommand(), explainCommand(), statusCommand(), purgeCommand(), switchCommand(), reloadCommand(),
			publishCommand(), tailCommand(), jobsCommand(), deadCommand(), backupCommand(), restoreCommand(), schemaCommand(), versionCommand(),
		},
		Action: func(_ context.Context, cmd *cli.Command) error {
			if name := cmd.Args().First(); name != "" {
				return fmt.Errorf("unknown command %q; did you mean %q? See weir --help", name, cli.SuggestCommand(cmd.Commands, name))
			}
			return cli.ShowRootCommandHelp(cmd)
		},
		OnUsageError:   usageError,
		ExitErrHandler: func(context.Context, *cli.Command, error) {},
	}
	for _, cmd := range root.Commands {
		cmd.OnUsageError, cmd.ShellComplete, cmd.CustomHelpTemplate = usageError, complete, withExamples(cli.CommandHelpTemplate)
		cmd.DisableSliceFlagSeparator = true // tags and URLs may hold commas
		if cmd.ArgsUsage == "" {
			cmd.Before = refuseArguments
		}
	}
	err := root.Run(context.Background(), args)
	switch {
	case err == nil:
		return 0
	case errors.As(err, new(config.Faults)):
		fmt.Fprintln(os.Stderr, err) // file:line first, for editors
	default:
		fmt.Fprintln(os.Stderr, "weir:", err)
	}
	return 1
}

var usageSection = regexp.MustCompile(`USAGE:\n.*?\{\{if \.(Version|Category)\}\}`)

// withExamples changes a template of the help, so that a command's UsageText is its examples, one on each line.
func withExamples(template string) string {
	const sections = `USAGE:
   {{.FullName}}{{if .VisibleCommands}} COMMAND{{end}} [options]{{if .ArgsUsage}} {{.ArgsUsage}}{{end}}

EXAMPLES:
   {{wrap .UsageText 3}}{{if .$1}}`
	return usageSection.ReplaceAllString(template, sections)
}

func usageError(_ context.Context, cmd *cli.Command, err error, _ bool) error {
	return fmt.Errorf("%w; see %s --help", err, strings.TrimSuffix(cmd.FullName(), " help"))
}

func refuseArguments(ctx context.Context, cmd *cli.Command) (context.Context, error) {
	if !cmd.Args().Present() {
		return ctx, nil
	}
	argument, hint := cmd.Args().First(), ""
	if strings.Contains(argument, "://") && cmd.Name == "run" {
		hint = "; a backend goes after --upstream"
	} else if strings.Contains(argument, ".") {
		hint = "; a file goes after -c"
	}
	return ctx, usageError(ctx, cmd, fmt.Errorf("unexpected argument %q%s", argument, hint), true)
}

func configFlag() cli.Flag {
	return &cli.StringFlag{Name: "config", Aliases: []string{"c"}, Value: config.DefaultFile, Usage: "the configuration `FILE`"}
}

// explainMissing adds the way out to the error for a configuration file that is not there.
func explainMissing(err error, file string) error {
	if missing, ok := errors.AsType[*fs.PathError](err); ok && missing.Path == file && errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s does not exist; write one with weir init, or use weir run --upstream URL", file)
	}
	return err
}

func versionCommand() *cli.Command {
	return &cli.Command{
		Name:      "version",
		Usage:     "print the version",
		UsageText: "weir version",
		Action: func(context.Context, *cli.Command) error {
			fmt.Printf("weir %s (%s, %s/%s)\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return nil
		},
	}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

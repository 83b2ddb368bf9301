package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/comments"
)

// fishFiles makes fish offer files where weir offers nothing, as the other shells do.
const fishFiles = "complete -c weir -F -n 'not __weir_perform_completion | string length -q'"

func configureCompletion(cmd *cli.Command) {
	cmd.Hidden, cmd.Usage, cmd.Description = false, "print a shell's script for completing commands, flags and names", ""
	cmd.UsageText = "source <(weir completion bash)    # in ~/.bashrc\n" +
		"source <(weir completion zsh)     # in ~/.zshrc, after compinit\n" +
		"weir completion fish > ~/.config/fish/completions/weir.fish"
	cmd.Commands = slices.DeleteFunc(cmd.Commands, func(shell *cli.Command) bool { return shell.Name == "pwsh" })
	cmd.CustomHelpTemplate, cmd.OnUsageError = withExamples(cli.SubcommandHelpTemplate), usageError
	cmd.Action = func(ctx context.Context, cmd *cli.Command) error {
		return usageError(ctx, cmd, errors.New("name the shell: bash, zsh or fish"), true)
	}
	fish := cmd.Command("fish")
	script := fish.Action
	fish.Action = func(ctx context.Context, cmd *cli.Command) error {
		if err := script(ctx, cmd); err != nil {
			return err
		}
		_, err := fmt.Println("\n" + fishFiles)
		return err
	}
}

// complete prints the words that may come next. The shell gives it those before the cursor, with a flag that is
// being typed, and keeps the ones that fit.
func complete(ctx context.Context, cmd *cli.Command) {
	last := strings.TrimSuffix(os.Args[len(os.Args)-2], "=")
	i := slices.IndexFunc(cmd.Flags, func(f cli.Flag) bool { return slices.Contains(f.Names(), strings.TrimLeft(last, "-")) })
	position := fmt.Sprint(cmd.Name, " ", cmd.NArg())
	if strings.HasPrefix(last, "-") {
		cli.DefaultCompleteWithFlags(ctx, cmd)
		if i < 0 {
			return
		}
		if flag, ok := cmd.Flags[i].(cli.DocGenerationFlag); ok && flag.TakesValue() {
			position = cmd.Name + " " + last
		}
	}
	for _, word := range wordsAt(ctx, cmd, position) {
		fmt.Println(word)
	}
}

// wordsAt takes a command's name, with a flag or the number of arguments so far.
func wordsAt(ctx context.Context, cmd *cli.Command, position string) []string {
	switch position {
	case "switch 0", "purge --route":
		return namesOf(running(ctx, cmd).Routes, func(r client.RouteStatus) string { return r.Name })
	case "switch 1":
		return comments.On(reflect.TypeFor[client.Mode]()).Values
	case "dead 0":
		return namesOf(running(ctx, cmd).Bus.Groups, func(g client.Group) string { return g.Name })
	case "jobs 0":
		return []string{"add", "show", "cancel", "retry"}
	case "jobs --state":
		return comments.On(reflect.TypeFor[client.State]()).Values
	case "jobs 1":
		if cmd.Args().First() != "add" {
			return nil
		}
		fallthrough
	case "jobs --queue":
		return namesOf(running(ctx, cmd).Queues, func(q client.Queue) string { return q.Name })
	}
	return nil
}

// running returns the node's status, or an empty one unless that comes at once.
func running(ctx context.Context, cmd *cli.Command) (status client.Status) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if address, token, err := locate(cmd); err == nil {
		status, _ = client.New(address, token).Status(ctx)
	}
	return status
}

func namesOf[T any](all []T, name func(T) string) (names []string) {
	for _, item := range all {
		names = append(names, name(item))
	}
	return names
}

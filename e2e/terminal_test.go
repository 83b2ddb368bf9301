package e2e

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
)

// exampleNames are those that the help's examples use.
const exampleNames = `
upstreams: {app: {servers: ["http://127.0.0.1:1"]}}
routes:
  price: {match: /price/, upstream: app}
  listing: {match: /, upstream: app}
groups: {mail: {topics: [user.registered]}}
queues: {orders: {}, reports: {}}
`

// beside returns a program that runs in weir's folder, which is its home too.
func beside(t *testing.T, w *weir, program string, args ...string) *exec.Cmd {
	if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "" {
		t.Skipf("%s is not installed", program)
	}
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = w.cmd.Dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.cmd.Dir, "WEIR_API=" + w.api, "TERM=xterm", "GORACE=atexit_sleep_ms=0"}
	return cmd
}

func printedBy(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd.Args, err, out)
	}
	return string(out)
}

// A terminal has a program running in it.
type terminal struct {
	*os.File
	t *testing.T
}

func inTerminal(t *testing.T, cmd *exec.Cmd) terminal {
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 200})
	must(t, err)
	t.Cleanup(func() {
		_ = cmd.Wait() // which the test's end has killed
		file.Close()
	})
	return terminal{file, t}
}

// await reads until what has been shown matches.
func (term terminal) await(pattern string) {
	term.t.Helper()
	shown := make(chan string, 1)
	go func() {
		var all strings.Builder
		for buffer, err := make([]byte, 4096), error(nil); err == nil && !matches(pattern, all.String()); {
			var n int
			n, err = term.Read(buffer)
			all.Write(buffer[:n])
		}
		shown <- all.String()
	}()
	select {
	case text := <-shown:
		if !matches(pattern, text) {
			term.t.Fatalf("%q does not match %#q", text, pattern)
		}
	case <-time.After(patience):
		term.t.Fatalf("nothing that is shown matches %#q", pattern)
	}
}

func section(help, title string) (lines []string) {
	_, rest, _ := strings.Cut(help, title+":\n")
	rest, _, _ = strings.Cut(rest, "\n\n")
	for line := range strings.Lines(rest) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

func TestEachCommandHasExamplesThatWork(t *testing.T) {
	t.Parallel()
	w := startWeir(t, exampleNames)
	printedBy(t, beside(t, w, "sh", "-c", "cp weir.yaml shop.yaml; echo {} | tee report.csv > orders.jsonl; mkdir -p .config/fish/completions empty"))
	job, err := w.call("POST", "/v1/jobs", `{"queue": "orders", "delay": "1h"}`)
	id := regexp.MustCompile(`"id":"(\w+)"`).FindStringSubmatch(job)
	if id == nil {
		t.Fatal(err)
	}
	// The examples of other commands never end, or need more than this node, so only their flags are read.
	run := strings.Fields("init check explain status purge switch reload publish jobs dead backup restore schema version completion")
	// These have been understood, and then find no worker, no dead letter and a node that is not empty.
	outcome := `the job's state is queued|no dead letter has the id|--merge`
	help := printedBy(t, beside(t, w, "weir", "--help"))
	for _, line := range append(section(help, "COMMANDS"), "--help") {
		name := strings.Fields(line)[0]
		if name == "help," {
			continue
		}
		examples := section(printedBy(t, beside(t, w, "weir", name, "--help")), "EXAMPLES")
		if !slices.ContainsFunc(examples, func(example string) bool { return strings.Contains(example, "weir ") }) {
			t.Errorf("weir %s has no examples", name)
		}
		setting := cmp.Or(map[string]string{"init": "cd empty", "completion": "compdef() { :; }; source() { cat $1; }"}[name], `age() { cat "${@:2}"; }`)
		if !slices.Contains(run, name) {
			setting = `sleep() { :; }; weir() { cat > /dev/null; command weir "$@" --help; }`
		}
		for _, example := range examples {
			example = strings.NewReplacer(" ID", " "+id[1], "--wait 30s", "--wait 1ms").Replace(example)
			if out, err := beside(t, w, "bash", "-o", "pipefail", "-c", setting+"\n"+example).CombinedOutput(); err != nil && !matches(outcome, string(out)) {
				t.Errorf("%s: %v\n%s", example, err, out)
			}
		}
	}
	if printedBy(t, beside(t, w, "weir", "schema")) != printedBy(t, beside(t, w, "cat", "empty/weir.schema.json")) {
		t.Error("weir init has not written the schema")
	}
}

func TestShellsComplete(t *testing.T) {
	t.Parallel()
	w := startWeir(t, exampleNames)
	completions := map[string]string{
		"swi": "switch", "switch pr": "price", "switch price ca": "cache_only", "switch --for 1m price of": "off", "purge --so": "--soft",
		"purge --route li": "listing", "jobs --state su": "succeeded", "jobs add re": "reports", "dead --replay m": "mail",
		"check -c weir.y": "weir.yaml", "restore weir.y": "weir.yaml", "completion z": "zsh",
	}
	for shell, setting := range map[string][]string{
		"bash": {"--norc", "source <(weir completion bash)"},
		"zsh":  {"-f", "autoload compinit; compinit -u -D; source <(weir completion zsh)"},
	} {
		t.Run(shell, func(t *testing.T) {
			term := inTerminal(t, beside(t, w, shell, setting[0], "-i"))
			fmt.Fprintf(term, "%s; PS1=ready$((1+1)):\n", setting[1])
			term.await("ready2:")
			for typed, want := range completions {
				fmt.Fprintf(term, "weir %s\t\x01echo got$((1+1)) \n", typed) // which goes to the line's start
				term.await(`got2 weir .*` + want + `\s[\s\S]*ready2:`)
			}
		})
	}
	t.Run("fish", func(t *testing.T) {
		for typed, want := range completions {
			got := printedBy(t, beside(t, w, "fish", "--no-config", "-c", "weir completion fish | source; complete -C $argv[1]", "weir "+typed))
			if !matches(`\A`+want+`\s`, got) {
				t.Errorf("%s: got %q, want %s", typed, got, want)
			}
		}
	})
}

func TestLongCommandsShowProgressOnATerminal(t *testing.T) {
	t.Parallel()
	w := startWeir(t, exampleNames)

	term := inTerminal(t, beside(t, w, "weir", "jobs", "add", "reports", "--wait", "1m"))
	term.await(`the job is queued, \ds`)
	pulled, err := w.call("POST", "/v1/queues/reports/pull", "")
	must(t, err)
	receipts := `{"receipts": [` + regexp.MustCompile(`"receipt":("\w+")`).FindStringSubmatch(pulled)[1] + `]`
	_, err = w.call("POST", "/v1/queues/reports/extend", receipts+`, "progress": {"rows":7}}`)
	must(t, err)
	term.await(`the job is running: \{"rows":7\}`)
	_, err = w.call("POST", "/v1/queues/reports/ack", receipts+"}")
	must(t, err)
	term.await(`\r\x1b\[Kid [\s\S]*succeeded`)

	lines, input, err := os.Pipe()
	must(t, err)
	defer lines.Close()
	publish := beside(t, w, "sh", "-c", "exec weir publish user.registered --lines <&3")
	publish.ExtraFiles = []*os.File{lines}
	term = inTerminal(t, publish)
	_, _ = io.WriteString(input, "1\n2\n")
	term.await(`publishing: 2 messages`)
	input.Close()
	term.await(`\r\x1b\[Kpublished 2 messages`)

	if out, _ := beside(t, w, "weir", "jobs", "add", "reports", "--wait", "500ms").CombinedOutput(); matches(`\r|the job is`, string(out)) {
		t.Errorf("a pipe got %q", out)
	}
}

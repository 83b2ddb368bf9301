package faults

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"
)

var (
	long     = flag.Bool("long", false, "strike every kind of fault, and hold speeds to their limits")
	rounds   = flag.Int("rounds", 1, "how often each fault is struck")
	only     = flag.String("faults", "", "a regular expression for the faults to strike, of those of the long form")
	seed     = flag.Uint64("seed", 0, "the seed of the random choices; 0 picks one")
	raceWeir = flag.Bool("race-weir", false, "build weir with the race detector")
	keep     = flag.Bool("keep", false, "keep the history and the logs of a run that passes too")
)

// patience is how long anything may take that must happen.
const patience = time.Minute

// programsVariable tells an enclosed test where the programs are.
const programsVariable = "WEIR_FAULTS_PROGRAMS"

var programs = os.Getenv(programsVariable)

func TestMain(m *testing.M) {
	m.Run()
	if os.Getenv(programsVariable) == "" {
		os.RemoveAll(programs)
	}
}

// build makes weir as `make build` does, and the NATS server that weir embeds.
var build = sync.OnceValue(func() (err error) {
	if programs, err = os.MkdirTemp("", "weir-faults-programs-"); err != nil {
		return err
	}
	mode, cgo := "-trimpath", "CGO_ENABLED=0"
	if *raceWeir {
		mode, cgo = "-race", "CGO_ENABLED=1"
	}
	cmd := exec.Command("go", "build", mode, "-o", programs, "github.com/weirproxy/weir/cmd/weir", "github.com/nats-io/nats-server/v2")
	cmd.Env = append(os.Environ(), cgo)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
})

// enclosed runs a test's body in namespaces of its own.
func enclosed(t *testing.T, body func()) {
	if os.Getenv(programsVariable) != "" {
		furnish(t)
		body()
		return
	}
	for _, program := range []string{"ip", "nft"} {
		if _, err := exec.LookPath(locate(program)); err != nil {
			lack(t, program+" is not installed")
		}
	}
	if !*long { // speeds are measured alone
		t.Parallel()
	}
	must(t, build())
	enclose(t, programsVariable+"="+programs)
}

// locate also looks where Debian keeps the programs for root.
func locate(program string) string {
	if path, err := exec.LookPath(program); err == nil {
		return path
	}
	return "/usr/sbin/" + program
}

// lack skips a test for something that the machine does not have, or fails it in CI.
func lack(t *testing.T, why string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await polls until nothing is missing, and otherwise returns what still is when patience has run out.
func await(missing func() error) error {
	for end := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		if err := missing(); err == nil || time.Now().After(end) {
			return err
		}
	}
}

// Package rabbittest runs a real RabbitMQ on loopback, for tests. It has no plugins, keeps to a folder and an
// epmd of its own, and ends with its test. A missing program skips the test, or fails it if CI is set.
//
// A start costs seconds, so subtests share a broker, each with a [Broker.NewVhost].
package rabbittest

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/weirproxy/weir/internal/storetest"
)

const loopback, nodeName = "127.0.0.1", "test@localhost"

// A Release is an installed RabbitMQ.
type Release struct{ Name, root, script string }

var (
	// Debian is 3.10, from the package rabbitmq-server.
	Debian = Release{"debian", "/usr", "lib/rabbitmq/bin/rabbitmq-server"}
	// Conda is 4.2, from `micromamba create -p "$WEIR_RABBITMQ4" -c conda-forge rabbitmq-server`.
	Conda = Release{"conda-forge", os.Getenv("WEIR_RABBITMQ4"), "bin/rabbitmq-server"}
	// Releases are all that weir is tested on.
	Releases = []Release{Debian, Conda}
)

// A Broker is one node.
type Broker struct {
	// Addr is host:port. A restart keeps it.
	Addr string

	release Release
	dir     string
	env     []string

	mu      sync.Mutex
	node    *exec.Cmd
	orders  *os.File
	replies *os.File
	lines   *bufio.Reader
	vhosts  int
}

// Start starts a broker with some more lines in its rabbitmq.conf, and waits until it serves.
func Start(t testing.TB, r Release, config ...string) *Broker {
	t.Helper()
	if _, err := os.Stat(filepath.Join(r.root, r.script)); err != nil || r.root == "" {
		missing := t.Fatalf
		if os.Getenv("CI") == "" {
			missing = t.Skipf
		}
		missing("%s's rabbitmq-server is not installed (WEIR_RABBITMQ4 names conda-forge's prefix)", r.Name)
	}
	b := &Broker{Addr: net.JoinHostPort(loopback, storetest.FreePort()), release: r, dir: t.TempDir()}
	must(t, os.WriteFile(b.file("rabbitmq.conf"), []byte(strings.Join(append([]string{
		"listeners.tcp.default = " + b.Addr,
		"distribution.listener.interface = " + loopback,
		"default_user = " + User,
		"default_pass = " + Password,
		"log.console = true",
		"log.file = false",
	}, config...), "\n")+"\n"), 0o600))

	// Left to itself, Erlang starts an epmd that listens everywhere and never ends.
	epmdPort := storetest.FreePort()
	epmd := exec.Command(filepath.Join(r.root, "bin/epmd"), "-address", loopback, "-port", epmdPort)
	epmd.SysProcAttr = storetest.DiesWithParent()
	must(t, epmd.Start())
	t.Cleanup(func() {
		b.Kill()
		end(epmd)
	})
	storetest.Eventually(t, func() error {
		conn, err := net.Dial("tcp", net.JoinHostPort(loopback, epmdPort))
		if err != nil {
			return err
		}
		return conn.Close()
	})
	b.env = b.environment(epmdPort)
	b.Restart(t)
	return b
}

func (b *Broker) environment(epmdPort string) []string {
	return []string{
		"PATH=" + filepath.Join(b.release.root, "bin") + ":/usr/bin:/bin",
		"LANG=C.UTF-8",
		"HOME=" + b.dir,          // for Erlang's cookie
		"RABBITMQ_ALLOW_INPUT=1", // with which the script becomes the node, and takes its signals
		"RABBITMQ_NODENAME=" + nodeName,
		"RABBITMQ_CONFIG_FILE=" + b.file("rabbitmq.conf"),
		"RABBITMQ_CONF_ENV_FILE=" + b.file("none"),
		"RABBITMQ_ADVANCED_CONFIG_FILE=" + b.file("none.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + b.file("plugins"),
		"RABBITMQ_MNESIA_BASE=" + b.file("data"),
		"RABBITMQ_LOG_BASE=" + b.dir,
		"RABBITMQ_SCHEDULER_BIND_TYPE=u",
		"ERL_CRASH_DUMP=" + b.file("crash"),
		"ERL_EPMD_ADDRESS=" + loopback,
		"ERL_EPMD_PORT=" + epmdPort,
		// Unlike the configuration, these also reach any node that RabbitMQ runs as it starts.
		"ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
	}
}

func (b *Broker) file(name string) string { return filepath.Join(b.dir, name) }

// Restart kills the node if it runs, starts another on the same data and port, and waits until that serves.
func (b *Broker) Restart(t testing.TB) {
	t.Helper()
	b.Kill()
	b.launch(t)
	b.Eval(t, "rabbit:await_startup()")
}

func (b *Broker) launch(t testing.TB) {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	log, err := os.Create(b.file("log"))
	must(t, err)
	defer log.Close()
	in, orders, err := os.Pipe()
	must(t, err)
	defer in.Close()
	replies, out, err := os.Pipe()
	must(t, err)
	defer out.Close()
	// With a name from the start, RabbitMQ skips a trial of its distribution port, for which it listens everywhere.
	node := exec.Command(filepath.Join(b.release.root, b.release.script), "-sname", nodeName, "-noinput", "-eval", evaluator)
	node.Dir = b.dir
	node.Env = b.env
	node.SysProcAttr = storetest.DiesWithParent()
	node.Stdout = log
	node.Stderr = log
	node.ExtraFiles = []*os.File{in, out}
	must(t, node.Start())
	b.node = node
	b.orders = orders
	b.replies = replies
	b.lines = bufio.NewReader(replies)
}

// Kill ends the node at once, with SIGKILL.
func (b *Broker) Kill() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.node != nil {
		end(b.node)
		b.orders.Close()
		b.replies.Close()
		b.node = nil
	}
}

// Freeze stops the node. The kernel still takes connections and data for it.
func (b *Broker) Freeze(t testing.TB) { t.Helper(); b.signal(t, syscall.SIGSTOP) }

// Thaw lets a frozen node go on.
func (b *Broker) Thaw(t testing.TB) { t.Helper(); b.signal(t, syscall.SIGCONT) }

func (b *Broker) signal(t testing.TB, s syscall.Signal) {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	must(t, b.node.Process.Signal(s))
}

// Log returns what the node has said since it started.
func (b *Broker) Log() string {
	said, err := os.ReadFile(b.file("log"))
	if err != nil {
		return fmt.Sprint(err)
	}
	return string(said)
}

func end(cmd *exec.Cmd) {
	_ = cmd.Process.Kill() // it may have ended by itself
	_ = cmd.Wait()         // it ends by a signal
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A transcript is what a process has printed so far.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// A demoRun is a weir demo with a temporary folder of its own.
type demoRun struct {
	*testing.T
	cmd    *exec.Cmd
	temp   string
	out    transcript
	read   int // how much of out the test has seen
	stdin  io.WriteCloser
	exited chan struct{}
}

func newDemo(t *testing.T, args ...string) *demoRun {
	t.Parallel()
	d := &demoRun{T: t, cmd: exec.Command("weir", slices.Concat([]string{"demo"}, args)...), temp: t.TempDir(), exited: make(chan struct{})}
	d.cmd.Dir, d.cmd.Env = d.temp, []string{"GORACE=atexit_sleep_ms=0", "TMPDIR=" + d.temp, "WEIR_TOKEN=of-a-real-weir"}
	d.cmd.Stdout, d.cmd.Stderr = &d.out, &d.out
	return d
}

func (d *demoRun) start() *demoRun {
	var err error
	if d.cmd.Stdin == nil {
		d.stdin, err = d.cmd.StdinPipe()
		must(d.T, err)
	}
	must(d.T, d.cmd.Start())
	go func() {
		defer close(d.exited)
		_ = d.cmd.Wait()
	}()
	d.Cleanup(func() {
		_ = d.cmd.Process.Kill()
		<-d.exited
	})
	return d
}

func (d *demoRun) send(text string) {
	_, err := io.WriteString(d.stdin, text)
	must(d.T, err)
}

// prints waits for the next match of a pattern, and returns its groups.
func (d *demoRun) prints(pattern string) (groups []string) {
	d.Helper()
	wanted := regexp.MustCompile(pattern)
	if !eventually(func() bool { groups = wanted.FindStringSubmatch(d.out.String()[d.read:]); return groups != nil }) {
		d.Fatalf("nothing matches %q in:\n%s", pattern, &d.out)
	}
	d.read += strings.Index(d.out.String()[d.read:], groups[0]) + len(groups[0])
	return groups[1:]
}

type demoFigures map[string]float64

// shows waits for a line of figures that meets a condition.
func (d *demoRun) shows(what string, holds func(without, with demoFigures) bool) {
	d.Helper()
	for end := deadline(); time.Now().Before(end); {
		sides := []demoFigures{{}, {}}
		for i, text := range d.prints(`without weir: (.*) \| with weir: (.*)\n`) {
			for pair := range strings.FieldsSeq(text) {
				key, value, _ := strings.Cut(pair, "=")
				sides[i][key], _ = strconv.ParseFloat(value, 64)
			}
		}
		if holds(sides[0], sides[1]) {
			return
		}
	}
	d.Fatalf("it never shows %s:\n%s", what, &d.out)
}

// ends waits for an exit status, and checks that nothing is left.
func (d *demoRun) ends(status int) {
	d.Helper()
	select {
	case <-d.exited:
	case <-time.After(patience):
		d.Fatalf("it still runs:\n%s", &d.out)
	}
	if d.cmd.ProcessState.ExitCode() != status {
		d.Errorf("%v, want %d:\n%s", d.cmd.ProcessState, status, &d.out)
	}
	if left, _ := os.ReadDir(d.temp); len(left) > 0 {
		d.Errorf("it has left %v", left)
	}
}

// fetchText makes a request, with fields as names and values in turn.
func fetchText(t *testing.T, method, url, body string, fields ...string) (status int, header http.Header, text string) {
	t.Helper()
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	must(t, err)
	for field := range slices.Chunk(fields, 2) {
		req.Header.Set(field[0], field[1])
	}
	resp, err := http.DefaultClient.Do(req)
	must(t, err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	must(t, err)
	return resp.StatusCode, resp.Header, string(reply)
}

// needProgram skips a test for a program that is not installed, or fails it in CI.
func needProgram(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "" {
		t.Skip(program, "is not installed")
	}
}

func TestDemoSaleOverloadsOnlyTheBareShop(t *testing.T) {
	d := newDemo(t, anyPorts...).start()
	d.shows("two healthy shops", func(without, with demoFigures) bool {
		return without["pages/s"] > 10 && with["pages/s"] > 10 && without["failed/s"]+with["failed/s"] == 0 &&
			without["backend/s"] > 2*with["backend/s"]
	})
	d.send("sale start\n")
	d.shows("the sale", func(without, with demoFigures) bool {
		return without["failed/s"] > 50 && without["lost"] > 0 && with["failed/s"] == 0 && with["queued"] > 0 &&
			with["pages/s"] > 200 && without["backend/s"] > 10*with["backend/s"] && without["p50_ms"] > 2*with["p50_ms"]
	})
	d.send("sale stop\n")
	d.shows("every order delivered", func(without, with demoFigures) bool {
		return without["failed/s"] == 0 && with["pages/s"] < 50 && with["lost"]+with["queued"] == 0 &&
			with["delivered"] == with["orders"] && with["orders"] == without["orders"]+without["lost"]
	})
	d.send("quit\n")
	d.ends(0)
}

func TestDemoHidesABrokenServiceAndShowsANewPrice(t *testing.T) {
	d := newDemo(t, anyPorts...).start()
	product := d.prints(`Shop +(\S+)\n`)[0]
	priced := func(price float64) func(_, _ demoFigures) bool {
		return func(without, with demoFigures) bool { return without["price"] == price && with["price"] == price }
	}
	d.shows("the first price", priced(49.90))
	d.send("price 19.99\r\n")
	d.shows("the new price, long before its ttl ends", priced(19.99))

	d.send("break stock\n")
	d.shows("stale pages", func(without, with demoFigures) bool {
		return without["pages/s"] == 0 && without["failed/s"] > 0 && with["failed/s"] == 0 && with["degraded/s"] > 0
	})
	d.send("mend stock\n")
	d.shows("the recovery", func(without, with demoFigures) bool {
		return without["pages/s"] > 0 && with["pages/s"] > 0 && without["failed/s"]+with["degraded/s"] == 0
	})

	d.send("break price\np\n")
	if !eventually(func() bool {
		status, header, page := fetchText(t, "GET", product, "")
		return status == 200 && strings.Contains(header.Get("Weir-Degraded"), "price") && strings.Contains(page, `"price":null`)
	}) {
		t.Error("a price that is purged while its service is broken does not fall back")
	}

	d.send("break db\nprice NaN\ndance\n")
	d.prints(`unknown service "db"; there are item, price, stock, orders\n(?s:.*)"NaN" is not a price(?s:.*)unknown command "dance"`)
	must(t, d.cmd.Process.Signal(syscall.SIGTERM))
	d.ends(0)
}

func TestDemoPrintsCommandsAndLinksThatWork(t *testing.T) {
	needProgram(t, "curl")
	d := newDemo(t, anyPorts...).start()
	must(t, d.stdin.Close()) // which does not end it
	file := d.prints(`# (\S+weir.yaml)\n(?s:.*)purge: `)[0]
	run := func(command, want string) {
		if out, err := exec.Command("sh", "-c", command).CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: %v, want %q:\n%s", command, err, want, out)
		}
	}
	for _, want := range []string{`"name":"Kettle"`, "Cache-Status: weir; hit", "201 Created", "orders", "price:1"} {
		run(d.prints(`  ((?:curl|weir) .*)\n`)[0], want)
	}
	dashboard := d.prints(`Dashboard +(http://\S+)/#token=(\S+)\n`)
	if status, _, _ := fetchText(t, "GET", dashboard[0]+"/v1/status", "", "Authorization", "Bearer "+dashboard[1]); status != 200 || dashboard[1] == "of-a-real-weir" {
		t.Errorf("the link's token %q gets %d", dashboard[1], status)
	}
	run("weir check -c "+file, "is valid")
	run("weir check -c ../internal/demo/weir.yaml", "is valid")
	run("weir reload -c "+file, "reloaded")
	d.shows("figures after the end of its input", func(_, with demoFigures) bool { return with["pages/s"] > 0 })
	must(t, d.cmd.Process.Signal(syscall.SIGINT))
	d.ends(0)
}

func TestDemoButtonsWorkOnlyFromTheirOwnPage(t *testing.T) {
	d := newDemo(t, anyPorts...).start()
	link := d.prints(`Controls +((http://127.0.0.1:\d+)\S+)\n`)
	press := func(url, command, site string) int {
		status, _, _ := fetchText(t, "POST", url, "command="+command, "Content-Type", "application/x-www-form-urlencoded", "Sec-Fetch-Site", site)
		return status
	}
	if elsewhere, guessed := press(link[0], "break+item", "same-site"), press(link[1]+"/", "break+item", "same-origin"); elsewhere != 403 || guessed != 404 {
		t.Errorf("another site gets %d, and one without the link %d", elsewhere, guessed)
	}
	if _, _, page := fetchText(t, "GET", link[0], ""); !strings.Contains(page, `value="break orders"`) || press(link[0], "break+orders", "same-origin") != 204 {
		t.Errorf("no button breaks orders:\n%s", page)
	}
	d.prints(`quiet, orders broken \|`)
	d.shows("orders that wait", func(without, with demoFigures) bool {
		return without["lost"] > 0 && with["lost"] == 0 && with["queued"] > 0
	})
	if _, _, page := fetchText(t, "GET", link[0]+"figures", ""); !matches(`orders lost</th><td>[1-9]\d*</td><td>0<`, page) {
		t.Errorf("the page lacks the figures:\n%s", page)
	}
	press(link[0], "mend+orders", "same-origin")
	d.shows("their delivery", func(_, with demoFigures) bool { return with["queued"] == 0 && with["delivered"] == with["orders"] })
	must(t, d.cmd.Process.Signal(syscall.SIGHUP))
	d.ends(0)
}

func TestDemoEndsWhenNobodyReadsIt(t *testing.T) {
	d := newDemo(t, anyPorts...)
	reader, writer, err := os.Pipe()
	must(t, err)
	defer writer.Close()
	reader.Close()
	d.cmd.Stdout = writer
	d.start().ends(0)
}

func TestDemoKeepsToTheAddressThatIsAskedFor(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	d := newDemo(t, "--listen", taken.Addr().String(), "--api", "127.0.0.1:0").start()
	d.ends(1)
	d.prints(fmt.Sprint(taken.Addr(), ".*address already in use"))
}

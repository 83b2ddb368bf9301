package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// commands are what scripts can use beside testscript's own. $ORIGIN and $OTHER are two origins' URLs,
// and $DEAD is one that refuses connections. What a command prints is checked with stdout or want.
//
// Each script runs twice: in plain HTTP/1.1, and with the condition [h2] over TLS, where get speaks HTTP/2
// and raw HTTP/1.1. $SCHEME is http or https. Over HTTP/2 the origin sees fields capitalised, and the cookies last.
var commands = map[string]func(*script, []string){
	"start":  (*script).start,  // [ARG...]: run weir with weir.yaml, or in front of $ORIGIN if there is none
	"signal": (*script).signal, // HUP|TERM
	"halt":   (*script).halt,   // drain weir and print its log
	"crash":  (*script).kill,   // end weir with SIGKILL

	"reply":   (*script).reply,   // [other] PATH [FLAG...] [FIELD...]: set what the origin answers; see parseReply
	"release": (*script).release, // PATH: let go the requests that the oldest held reply holds
	"fetches": (*script).fetches, // PATH N[+]: the origin has had exactly N requests (or more), or soon has
	"seen":    (*script).seen,    // PATH: print the origin's last request

	"get":     (*script).get,     // [xN] [METHOD] TARGET [FIELD...] [=BODY] [&]: print the responses; {i} is the client's number
	"collect": (*script).collect, // print the responses to the gets that ended in &
	"until":   (*script).until,   // REGEXP, then the arguments of get: repeat it until the response matches
	"raw":     (*script).raw,     // BYTES...: send them, with Go's escapes, and print all that comes back
	"api":     (*script).api,     // the arguments of get, sent to the API; with the token, unless they name Authorization
	"metric":  (*script).metric,  // PREFIX N: these series sum to N, or soon do
	"logged":  (*script).logged,  // FILE REGEXP: the file matches, or soon does
	"want":    (*script).want,    // [!]REGEXP...: stdout matches each, or with ! does not
}

type script struct {
	*testscript.TestScript
	origin, other *origin
	weir          *weir
	background    []func() string
}

func TestScripts(t *testing.T) {
	cmds := map[string]func(*testscript.TestScript, bool, []string){}
	for name, command := range commands {
		cmds[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated {
				ts.Fatalf("%s cannot be negated", name)
			}
			s := ts.Value("script").(*script)
			s.TestScript = ts
			command(s, args)
		}
	}
	for protocol, scheme := range map[string]string{"h1": "http", "h2": "https"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, testscript.Params{
				Dir: "testdata", Cmds: cmds, RequireExplicitExec: true,
				Setup: func(env *testscript.Env) error {
					env.Setenv("SCHEME", scheme)
					return errors.Join(shopPair.save(filepath.Join(env.WorkDir, "shop")), setUp(env))
				},
				Condition: func(name string) (bool, error) {
					if name != "h2" {
						return false, errors.New("unknown condition")
					}
					return protocol == name, nil
				},
			})
		})
	}
}

func setUp(env *testscript.Env) error {
	s := new(script)
	env.Values["script"] = s
	for name, into := range map[string]**origin{"ORIGIN": &s.origin, "OTHER": &s.other} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		o := newOrigin(listener)
		*into = o
		env.Setenv(name, "http://"+o.addr)
		env.Defer(func() { o.server.Close() })
	}
	// A socket that is bound and does not listen refuses connections, and keeps its port from others.
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	env.Defer(func() { _ = syscall.Close(fd) })
	bindErr := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
	bound, err := syscall.Getsockname(fd)
	if err = errors.Join(bindErr, err); err != nil {
		return err
	}
	env.Setenv("DEAD", fmt.Sprint("http://127.0.0.1:", bound.(*syscall.SockaddrInet4).Port))
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	return nil
}

func (s *script) start(args []string) {
	if len(args) == 0 {
		args = map[string][]string{"http": anyPorts, "https": anyTLSPorts}[s.Getenv("SCHEME")]
		if _, err := os.Stat(s.MkAbs("weir.yaml")); err != nil {
			args = append(slices.Clone(args), "--upstream", s.Getenv("ORIGIN"))
		}
	}
	var env []string
	for _, name := range []string{"ORIGIN", "OTHER", "DEAD", "SCHEME", "WEIR_TOKEN"} {
		env = append(env, name+"="+s.Getenv(name))
	}
	w, err := launch(s.MkAbs("."), env, args...)
	s.Check(err)
	s.weir = w
	s.Setenv("WEIR", strings.TrimPrefix(w.addr, "https://"))
	s.Setenv("WEIR_API", w.api)
	s.Setenv("TOKEN", w.token)
	s.Defer(func() { s.Check(w.stop()) })
}

func (s *script) signal(args []string) {
	s.Check(s.weir.cmd.Process.Signal(map[string]os.Signal{"HUP": syscall.SIGHUP, "TERM": syscall.SIGTERM}[args[0]]))
}

func (s *script) halt([]string) {
	s.Check(s.weir.stop())
	fmt.Fprint(s.Stdout(), s.weir.stderr())
}

func (s *script) kill([]string) { s.Check(s.weir.kill()) }

func (s *script) reply(args []string) {
	o := s.origin
	if args[0] == "other" {
		o, args = s.other, args[1:]
	}
	r, err := parseReply(args[1:])
	s.Check(err)
	o.set(args[0], r)
}

func (s *script) release(args []string) { s.origin.release(args[0]) }

func (s *script) fetches(args []string) {
	var got int
	count, orMore := strings.CutSuffix(args[1], "+")
	want := s.number(count)
	if !eventually(func() bool { got, _ = s.origin.record(args[0]); return got >= want }) || got > want && !orMore {
		s.Fatalf("the origin had %d requests for %s", got, args[0])
	}
}

func (s *script) seen(args []string) {
	_, last := s.origin.record(args[0])
	fmt.Fprint(s.Stdout(), strings.ReplaceAll(last, "\r\n", "\n"))
}

func (s *script) number(text string) int {
	n, err := strconv.Atoi(text)
	s.Check(err)
	return n
}

func (s *script) get(args []string) {
	if last := len(args) - 1; args[last] == "&" {
		s.background = append(s.background, s.send(s.weir.addr, args[:last]))
		return
	}
	fmt.Fprint(s.Stdout(), s.send(s.weir.addr, args)())
}

func (s *script) api(args []string) {
	if !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "Authorization:") }) {
		target := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "/") })
		args = slices.Insert(args, target+1, "Authorization: Bearer "+cmp.Or(s.Getenv("WEIR_TOKEN"), s.weir.token))
	}
	fmt.Fprint(s.Stdout(), s.send(s.weir.api, args)())
}

// send starts the clients, and returns a function that waits for their responses.
func (s *script) send(addr string, args []string) func() string {
	clients, method, body := 1, http.MethodGet, ""
	if count, ok := strings.CutPrefix(args[0], "x"); ok {
		clients, args = s.number(count), args[1:]
	}
	if !strings.HasPrefix(args[0], "/") {
		method, args = args[0], args[1:]
	}
	if text, ok := strings.CutPrefix(args[len(args)-1], "="); ok {
		body, args = text, args[:len(args)-1]
	}
	responses, errs := make([]string, clients), make([]error, clients)
	var running sync.WaitGroup
	for i := range clients {
		own := strings.Split(strings.ReplaceAll(strings.Join(args, "\n"), "{i}", strconv.Itoa(i+1)), "\n")
		running.Go(func() { responses[i], errs[i] = exchange(addr, method, own[0], body, own[1:]) })
	}
	return func() string {
		running.Wait()
		s.Check(errors.Join(errs...))
		return strings.Join(responses, "")
	}
}

func (s *script) collect([]string) {
	for _, responses := range s.background {
		fmt.Fprint(s.Stdout(), responses())
	}
	s.background = nil
}

func (s *script) until(args []string) {
	var got string
	if !eventually(func() bool { got = s.send(s.weir.addr, args[1:])(); return matches(args[0], got) }) {
		s.Fatalf("the response is still\n%s", got)
	}
	fmt.Fprint(s.Stdout(), got)
}

var repeated = regexp.MustCompile(`(.)\{(\d+)\}`)

// raw also expands "a{3}" to "aaa".
func (s *script) raw(args []string) {
	request := repeated.ReplaceAllStringFunc(unescape(strings.Join(args, "")), func(text string) string {
		return strings.Repeat(text[:1], s.number(text[2:len(text)-1]))
	})
	reply, err := sendRaw(s.weir.addr, request)
	s.Check(err)
	fmt.Fprint(s.Stdout(), reply)
}

func (s *script) metric(args []string) {
	if want := float64(s.number(args[1])); !eventually(func() bool { return s.weir.metric(args[0]) == want }) {
		s.Fatalf("%s is %v", args[0], s.weir.metric(args[0]))
	}
}

func (s *script) logged(args []string) {
	var got []byte
	if !eventually(func() bool { got, _ = os.ReadFile(s.MkAbs(args[0])); return matches(args[1], string(got)) }) {
		s.Fatalf("%s holds\n%s", args[0], got)
	}
}

func (s *script) want(args []string) {
	for _, pattern := range args {
		if pattern, absent := strings.CutPrefix(pattern, "!"); matches(pattern, s.ReadFile("stdout")) == absent {
			s.Fatalf("stdout should match %#q: %v", pattern, !absent)
		}
	}
}

func matches(pattern, text string) bool {
	return regexp.MustCompile("(?m)" + pattern).MatchString(text)
}

package e2e

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// faultStrace keeps weir's process id (-D), names each descriptor (-y) and writes all text in hex (-xx).
var faultStrace = []string{
	"strace", "-D", "-f", "--seccomp-bpf", "-qq", "-y", "-xx", "-s", "32768", "-e", "signal=none",
	"-e", "trace=read,recvfrom,write,sendto,sendmsg,pwrite64,fsync,fdatasync,openat,mkdirat,/^renameat",
}

// A faultCall is a system call that has succeeded. It began and ended on these lines of the trace.
type faultCall struct {
	name, path   string
	data         []byte
	began, ended int
}

type faultTrace []faultCall

var (
	faultLine = regexp.MustCompile(`^(\d+) +(?:<\.\.\. \w+ resumed>)?`)
	faultText = regexp.MustCompile(`[<"]\\x`)
)

// readFaultTrace calls all writes "write", all syncs "sync", and whatever puts a name in a folder "create".
func readFaultTrace(t *testing.T, file string) (trace faultTrace) {
	f, err := os.Open(file)
	must(t, err)
	defer f.Close()
	type half struct {
		text string
		line int
	}
	unfinished, exists := map[string]half{}, map[string]bool{}
	lines := bufio.NewScanner(f)
	lines.Buffer(nil, 1<<20)
	for n := 1; lines.Scan(); n++ {
		m := faultLine.FindStringSubmatch(lines.Text())
		if m == nil {
			t.Fatalf("line %d of the trace is %.100q", n, lines.Text())
		}
		call, thread := half{lines.Text()[len(m[0]):], n}, m[1]
		if first, ok := unfinished[thread]; ok {
			call = half{first.text + call.text, first.line}
			delete(unfinished, thread)
		}
		if text, ok := strings.CutSuffix(call.text, "<unfinished ...>"); ok {
			unfinished[thread] = half{text, n}
			continue
		}
		name, _, _ := strings.Cut(call.text, "(")
		texts := faultTexts(call.text)
		if len(texts) == 0 || strings.Contains(call.text, "= -1 ") || strings.Contains(call.text, "= ?") {
			continue
		}
		c, last := faultCall{name: name, path: texts[0], began: call.line, ended: n}, texts[len(texts)-1]
		switch name {
		case "read", "recvfrom":
			c.name, c.data = "read", []byte(last)
		case "write", "pwrite64", "sendto", "sendmsg":
			c.name, c.data = "write", []byte(strings.Join(texts[1:], ""))
		case "fsync", "fdatasync":
			c.name = "sync"
		default:
			if name == "openat" && (exists[last] || !strings.Contains(call.text, "O_CREAT")) {
				continue
			}
			c.name, c.path, exists[last] = "create", last, true
		}
		trace = append(trace, c)
	}
	must(t, lines.Err())
	return trace
}

// faultTexts returns a call's strings, and the names of its descriptors.
func faultTexts(call string) (texts []string) {
	for {
		at := faultText.FindStringIndex(call)
		if at == nil {
			return texts
		}
		call = call[at[0]+1:]
		end := strings.IndexAny(call, `>"`)
		text, _ := hex.DecodeString(strings.ReplaceAll(call[:end], `\x`, ""))
		texts, call = append(texts, string(text)), call[end+1:]
	}
}

// A faultClaim says that the answer to the request with a marker in it vouches for some bytes.
type faultClaim struct {
	what, marker string
	stored       []byte
}

// exchange returns the read that completed a marker, and the next write to that socket.
func (trace faultTrace) exchange(marker string) (request, answer faultCall) {
	tails := map[string][]byte{}
	for _, c := range trace {
		switch {
		case !strings.HasPrefix(c.path, "socket:"):
		case request.name == "" && c.name == "read":
			text := slices.Concat(tails[c.path], c.data)
			if tails[c.path] = text[max(0, len(text)-len(marker)):]; bytes.Contains(text, []byte(marker)) {
				request = c
			}
		case c.name == "write" && c.path == request.path:
			return request, c
		}
	}
	return request, answer
}

// check returns an error unless a loss of power just before the claim's answer would have kept its bytes.
func (trace faultTrace) check(claim faultClaim) error {
	request, answer := trace.exchange(claim.marker)
	if !bytes.HasPrefix(answer.data, []byte("HTTP/1.1 20")) {
		return fmt.Errorf("%s: no confirm is in the trace, but %.40q", claim.what, answer.data)
	}
	i := slices.IndexFunc(trace, func(c faultCall) bool {
		// An atomic batch is first staged, in a file that a start discards unless its commit has begun.
		return c.name == "write" && c.began > request.ended && c.ended < answer.began && filepath.IsAbs(c.path) &&
			!strings.Contains(c.path, "/batches/") && bytes.Contains(c.data, claim.stored)
	})
	if i < 0 {
		return fmt.Errorf("%s: confirmed before it was written", claim.what)
	}
	synced := func(path string, after faultCall) bool {
		return slices.ContainsFunc(trace, func(c faultCall) bool {
			return c.name == "sync" && c.path == path && c.began > after.ended && c.ended < answer.began
		})
	}
	write := trace[i]
	if !synced(write.path, write) {
		return fmt.Errorf("%s: confirmed before an fsync of the file %s", claim.what, write.path)
	}
	for _, c := range trace[:i] {
		if c.name == "create" && strings.HasPrefix(write.path+"/", c.path+"/") && !synced(filepath.Dir(c.path), c) {
			return fmt.Errorf("%s: confirmed before an fsync of the folder that holds %s", claim.what, c.path)
		}
	}
	return nil
}

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/weirproxy/weir/client"
)

func TestTheBroadcastCutsOffOnlyASlowReader(t *testing.T) {
	u := startBus(t, "")
	slow, err := dial(u.api)
	must(t, err)
	defer slow.Close()
	fmt.Fprintf(slow, "GET /v1/stream?topics=a.* HTTP/1.1\r\nHost: weir\r\nAuthorization: Bearer %s\r\n\r\n", u.token)
	eventually(func() bool { return u.metric("weir_bus_listeners ") == 1 })

	body, got := "[\r\n\""+strings.Repeat("x", 500_000)+"\"]", 0
	next := func() {
		u.publish("b.unwanted", "0")
		u.publish("a.wanted", body)
	}
	for m, err := range client.New(u.api, u.token).Stream(t.Context(), []string{"a.*"}, next) {
		if got++; err != nil || m.Topic != "a.wanted" || len(m.Body) != len(body) {
			t.Fatalf("event %d is on %s with %d bytes: %v", got, m.Topic, len(m.Body), err)
		}
		if u.metric("weir_bus_listeners_cut_total") == 1 || got == 200 {
			break
		}
		next()
	}
	must(t, slow.SetDeadline(deadline()))
	if n, err := io.Copy(io.Discard, slow); got == 200 || err != nil {
		t.Errorf("after %d events the slow reader got %d bytes: %v", got, n, err)
	}
}

func TestTailPrintsMessagesAsText(t *testing.T) {
	u := startBus(t, "")
	tail := exec.Command("weir", "tail", "--api", u.api, "-n", "2", "a.>")
	var printed strings.Builder
	tail.Dir, tail.Stdout = u.cmd.Dir, &printed
	notices, _ := tail.StderrPipe()
	must(t, tail.Start())
	_, err := bufio.NewReader(notices).ReadString('\n')
	must(t, err)
	u.publish("b", "0")
	id := u.publish("a.b", `{"n": 1}`)
	u.publish("a.c", "\x1b[2J\n")
	must(t, tail.Wait())
	if !matches(` a\.b `+id+` \{"n": 1\}\n.* a\.c \w+ "\\x1b\[2J\\n"\n\z`, printed.String()) {
		t.Error(printed.String())
	}
}

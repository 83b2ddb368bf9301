package weirtest_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/weirtest"
)

func TestTheGatewayServesAtItsURLWhateverTheFileSays(t *testing.T) {
	t.Parallel()
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }))
	defer backend.Close()
	weir := weirtest.Start(t, `
listen: 127.0.0.1:1
api: {listen: "127.0.0.1:2", token: from-the-file}
upstreams: {app: {servers: ["`+backend.URL+`"]}}
routes: {all: {match: /, upstream: app}}`)
	resp, err := http.Get(weir.URL)
	must(t, err)
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); string(body) != "hello" || weir.Token != "from-the-file" {
		t.Errorf("got %q, with the token %q", body, weir.Token)
	}
}

func TestARestartKeepsTheDataTheAddressesAndTheLastGoodConfiguration(t *testing.T) {
	t.Parallel()
	weir := weirtest.Start(t, `groups: {old: {topics: [a]}}`)
	must(t, weir.Reload(`groups: {old: {topics: [a]}, new: {topics: [b]}}`))
	if err := weir.Reload(`grups: {}`); err == nil {
		t.Error("a bad configuration is taken")
	}
	_, err := weir.Client.Publish(t.Context(), "b", "kept")
	must(t, err)
	weir.Stop()
	if _, err := weir.Client.Status(t.Context()); err == nil {
		t.Error("a stopped weir answers")
	}
	must(t, weir.Restart())
	m, err := client.Pop[string](t.Context(), client.New(weir.API, weir.Token), "new")
	if must(t, err); m.Body != "kept" {
		t.Errorf("got %q", m.Body)
	}
}

func TestAFaultInTheConfigurationIsNamed(t *testing.T) {
	t.Parallel()
	if _, err := weirtest.New(`grups: {}`); err == nil || !strings.Contains(err.Error(), "grups") {
		t.Errorf("got %v", err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

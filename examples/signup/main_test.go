package main

import (
	_ "embed"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirproxy/weir/weirtest"
)

//go:embed weir.yaml
var configuration string

func TestASlowSMSGatewayHoldsUpNothingElse(t *testing.T) {
	const users = 20
	weir := weirtest.Start(t, configuration)
	mailed, recommended, texted := make(chan string, users), make(chan string, users), make(chan string)
	into := func(c chan string) func(string) error {
		return func(to string) error {
			select {
			case c <- to:
			case <-t.Context().Done():
			}
			return nil
		}
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		if err := (services{into(mailed), into(texted), into(recommended)}).run(t.Context(), weir.Client); err != nil {
			t.Error(err)
		}
	})

	for i := range users {
		body := fmt.Sprintf(`{"email": "%d@example.com", "phone": "%[1]d"}`, i)
		if i == 0 {
			body = `{"email": "nophone@example.com"}`
		}
		resp, err := http.Post(weir.URL+"/signups", "application/json", strings.NewReader(body))
		if err != nil || resp.StatusCode != http.StatusCreated {
			t.Fatal(resp, err)
		}
		resp.Body.Close()
	}
	expect(t, mailed, users)
	expect(t, recommended, users)
	// The gateway has not answered once, since nothing has read from texted.
	if g, err := weir.Client.Group(t.Context(), "sms"); err != nil || g.InFlight > 2 || g.Backlog < users-1 {
		t.Errorf("the SMS group is %+v, %v", g.GroupState, err)
	}
	expect(t, texted, users-1)
}

func expect(t *testing.T, c <-chan string, n int) {
	t.Helper()
	for seen := map[string]bool{}; len(seen) < n; {
		select {
		case to := <-c:
			if to == "" || seen[to] {
				t.Fatalf("got %q after %v", to, seen)
			}
			seen[to] = true
		case <-time.After(30 * time.Second):
			t.Fatalf("only %d of %d have come", len(seen), n)
		}
	}
}

package client_test

import (
	"go/build"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/weirproxy/weir/client"
)

func serve(t *testing.T, handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestHundredsOfCallersKeepTheirConnections(t *testing.T) {
	t.Parallel()
	const callers = 300
	var together sync.WaitGroup
	var mu sync.Mutex
	connections := map[string]bool{}
	c := client.New(serve(t, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		connections[r.RemoteAddr] = true
		mu.Unlock()
		together.Done()
		together.Wait()
		_, _ = io.WriteString(w, "{}")
	}), "")
	defer c.Close()
	for range 3 {
		together.Add(callers)
		var round sync.WaitGroup
		for range callers {
			round.Go(func() {
				if _, err := c.Status(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
		round.Wait()
	}
	if len(connections) > callers*3/2 {
		t.Errorf("%d callers have used %d connections", callers, len(connections))
	}
}

func TestUsersImportOnlyTheStandardLibrary(t *testing.T) {
	for _, dir := range []string{".", "inbox", "outbox"} {
		p, err := build.ImportDir(dir, 0)
		must(t, err)
		for _, path := range p.Imports {
			if strings.Contains(path, ".") && path != "github.com/weirproxy/weir/client" {
				t.Errorf("%s imports %s", p.Name, path)
			}
		}
	}
}

func TestAGroupIsManaged(t *testing.T) {
	_, c := start(t, "")
	ctx := t.Context()
	if g, err := c.PutGroup(ctx, "new", client.GroupKeys{Topics: []string{"n"}}); err != nil || g.Source != "api" {
		t.Errorf("put: %+v, %v", g, err)
	}
	if g, err := c.PauseGroup(ctx, "new"); err != nil || !g.Paused {
		t.Errorf("pause: %+v, %v", g, err)
	}
	if g, err := c.ResumeGroup(ctx, "new"); err != nil || g.Paused {
		t.Errorf("resume: %+v, %v", g, err)
	}
	_, err := c.DeleteGroup(ctx, "new")
	must(t, err)
	if _, err := c.Group(ctx, "new"); statusOf(err) != http.StatusNotFound {
		t.Errorf("after delete: %v", err)
	}
}

func TestAQueueIsManaged(t *testing.T) {
	_, c := start(t, "")
	ctx := t.Context()
	if q, err := c.PutQueue(ctx, "new", client.QueueKeys{Concurrency: 3}); err != nil || q.Concurrency != 3 {
		t.Errorf("put: %+v, %v", q, err)
	}
	if q, err := c.PauseQueue(ctx, "new"); err != nil || !q.Paused {
		t.Errorf("pause: %+v, %v", q, err)
	}
	if q, err := c.ResumeQueue(ctx, "new"); err != nil || q.Paused {
		t.Errorf("resume: %+v, %v", q, err)
	}
	if all, err := c.Queues(ctx); err != nil || len(all.Queues) != 2 {
		t.Errorf("list: %+v, %v", all, err)
	}
	_, err := c.DeleteQueue(ctx, "new")
	must(t, err)
	if _, err := c.Queue(ctx, "new"); statusOf(err) != http.StatusNotFound {
		t.Errorf("after delete: %v", err)
	}
}

package e2e

import (
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/natstest"
	"github.com/weirproxy/weir/internal/storetest"
)

var forwarded = flag.String("forwarded", "", "run the tests of the bus and the jobs through a node that is not their owner, on a `cluster` or on nats")

// A fleet is nodes that share a bus.
type fleet struct {
	t     *testing.T
	nodes []*busUser // as each was last started
	dirs  []string
	// sharing returns the keys of bus for a node.
	sharing func(node int) map[string]any
}

func newFleet(t *testing.T, size int, sharing func(int) map[string]any) *fleet {
	f := &fleet{t: t, nodes: make([]*busUser, size), sharing: sharing}
	for range size {
		f.dirs = append(f.dirs, t.TempDir())
	}
	return f
}

// newCluster returns three nodes, whose cluster has more keys if they are given.
func newCluster(t *testing.T, more map[string]any) *fleet {
	var peers []string
	for range 3 {
		peers = append(peers, "127.0.0.1:"+storetest.FreePort())
	}
	return newFleet(t, 3, func(node int) map[string]any {
		keys := map[string]any{"name": fmt.Sprint("n", node), "listen": peers[node], "peers": slices.Delete(slices.Clone(peers), node, node+1), "secret": "sesame"}
		maps.Copy(keys, more)
		return map[string]any{"cluster": keys}
	})
}

func onNATS(t *testing.T, size int, keys any) *fleet {
	return newFleet(t, size, func(int) map[string]any { return map[string]any{"nats": keys} })
}

// change gives a key of the cluster another value, in the files that are written from now on.
func (f *fleet) change(key string, value any) {
	sharing := f.sharing
	f.sharing = func(node int) map[string]any {
		keys := sharing(node)
		keys["cluster"].(map[string]any)[key] = value
		return keys
	}
}

func (f *fleet) all() (nodes []int) {
	for i := range f.nodes {
		nodes = append(nodes, i)
	}
	return nodes
}

// configure writes a file for some nodes, with the keys by which they share the bus.
func (f *fleet) configure(text string, nodes ...int) {
	f.t.Helper()
	for _, i := range nodes {
		file := map[string]any{}
		must(f.t, yaml.Unmarshal([]byte(text), &file))
		bus := f.sharing(i)
		own, _ := file["bus"].(map[string]any)
		maps.Copy(bus, own)
		file["bus"] = bus
		merged, err := yaml.Marshal(file)
		must(f.t, err)
		must(f.t, os.WriteFile(filepath.Join(f.dirs[i], "weir.yaml"), merged, 0o600))
	}
}

// start starts some nodes side by side.
func (f *fleet) start(nodes ...int) {
	f.t.Helper()
	var starting sync.WaitGroup
	for _, i := range nodes {
		starting.Go(func() {
			w, err := launch(f.dirs[i], nil, anyPorts...)
			if err != nil {
				f.t.Error(err)
				return
			}
			f.nodes[i] = &busUser{weir: w, t: f.t}
			f.t.Cleanup(func() {
				if err := w.stop(); err != nil {
					f.t.Error(err)
				} else if f.t.Failed() {
					f.t.Logf("node %d:\n%s", i, w.stderr())
				}
			})
		})
	}
	if starting.Wait(); slices.ContainsFunc(nodes, func(i int) bool { return f.nodes[i] == nil }) {
		f.t.FailNow()
	}
}

// run starts all nodes on one file, and returns the owner and another.
func (f *fleet) run(config string, args ...any) (owner, other int) {
	f.t.Helper()
	f.configure(fmt.Sprintf(config, args...), f.all()...)
	f.start(f.all()...)
	return f.settled(f.all()...)
}

func (u *busUser) cluster() client.ClusterStatus {
	u.t.Helper()
	return *ask[client.Status](u, http.StatusOK, "GET /v1/status", "").Cluster
}

// atLength is eventually for what takes elections.
func atLength(holds func() bool) bool {
	for range 3 {
		if eventually(holds) {
			return true
		}
	}
	return false
}

// settled waits until some nodes are caught up and agree that one of them is the owner. It returns that, and another.
func (f *fleet) settled(nodes ...int) (owner, other int) {
	f.t.Helper()
	var last client.ClusterStatus
	agree := func() bool {
		owners := map[string]bool{}
		owner = -1
		for _, i := range nodes {
			if last = f.nodes[i].cluster(); !last.CaughtUp {
				return false
			}
			if owners[last.Owner] = true; last.Owner == last.Node {
				owner = i
			} else {
				other = i
			}
		}
		return owner >= 0 && len(owners) == 1
	}
	if !atLength(agree) {
		f.t.Fatalf("the nodes have no owner: %+v", last)
	}
	return owner, other
}

// forwardingFleet returns the one that the flag asks for.
func forwardingFleet(t *testing.T) *fleet {
	if *forwarded == "cluster" {
		return newCluster(t, nil)
	}
	return onNATS(t, 2, natstest.Start(t).URL())
}

// front starts all nodes, and returns one that is not the owner. Its end is that of all, and its metrics are theirs.
func (f *fleet) front() *weir {
	f.t.Helper()
	f.start(f.all()...)
	_, other := f.settled(f.all()...)
	front := f.nodes[other].weir
	for _, node := range f.nodes {
		if node.weir != front {
			front.behind = append(front.behind, node.weir)
		}
	}
	return front
}

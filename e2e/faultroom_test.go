package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirproxy/weir/client"
)

var faultMaxDiskMB = flag.Int64("max-disk", 4, "the bus.max_disk in MB that the fault tests fill")

const faultRoomConfig = `
bus: {max_disk: %dMB}
groups:
  flowing: {topics: [flow], max_backlog: 1TB, transform: '1'}
  stuck: {topics: [stuck]}
`

// A faultFlow passes messages through one group, and watches the size of the data folder.
type faultFlow struct {
	*faultRig
	peak int64
}

const faultFlowSize, faultFlowBatch = 64 << 10, 4

func newFaultFlow(t *testing.T, data string, maxDiskMB int64) *faultFlow {
	f := &faultFlow{faultRig: newFaultRig(t, data, fmt.Sprintf(faultRoomConfig, maxDiskMB))}
	f.start()
	return f
}

// offer reports whether a few messages are all accepted.
func (f *faultFlow) offer(delay string) bool {
	defer func() { f.peak = max(f.peak, f.used()) }()
	for range faultFlowBatch {
		if reply := f.post("/v1/topics/flow", make([]byte, faultFlowSize), "Weir-Delay", delay); reply.status == http.StatusServiceUnavailable {
			return false
		} else if !reply.ok() {
			f.t.Fatalf("a publisher got %v", reply)
		}
	}
	return true
}

// settle pulls up to n messages, makes a call with their receipts, and returns how many they are.
func (f *faultFlow) settle(n int, call string, fields map[string]any) int {
	messages, _ := f.pull("flowing", n)
	receipts := []string{}
	for _, m := range messages {
		receipts = append(receipts, m.Receipt)
	}
	fields["receipts"] = receipts
	if reply := f.post("/v1/groups/flowing/"+call, fields); !reply.ok() {
		f.t.Fatalf("%s: %v", call, reply)
	}
	return len(messages)
}

func (f *faultFlow) ackSome() int { return f.settle(client.MaxBatch, "ack", map[string]any{}) }

// pass publishes and consumes this many bytes, and calls each before every batch.
func (f *faultFlow) pass(bytes int64, delay string, each func()) {
	f.t.Helper()
	for range bytes / (faultFlowSize * faultFlowBatch) {
		each()
		f.await("a batch is accepted", func() bool {
			accepted := f.offer(delay)
			f.ackSome()
			return accepted
		})
	}
}

// Each of these leaves something behind, that has to stay while much else comes and goes.
var faultStragglers = map[string]func(f *faultFlow, bytes int64){
	"nothing": func(f *faultFlow, bytes int64) { f.pass(bytes, "", func() {}) },
	"a stuck group": func(f *faultFlow, bytes int64) {
		f.pass(bytes, "", func() { f.post("/v1/topics/stuck", 1) })
	},
	"an endless lease": func(f *faultFlow, bytes int64) {
		f.offer("")
		f.settle(1, "extend", map[string]any{"lease": "24h"})
		f.pass(bytes, "", func() {})
	},
	"a stuck group and a long delay": func(f *faultFlow, bytes int64) {
		f.post("/v1/topics/stuck", 1)
		f.post("/v1/topics/stuck", 1, "Weir-Delay", "24h")
		f.pass(bytes/2, "1ms", func() {})
	},
}

func TestFaultsTheDataFolderStaysNearMaxDisk(t *testing.T) {
	limit := *faultMaxDiskMB << 20
	// A journal gives back room by blocks of 8MB, and not that of its last block while anything in it stays.
	const block = 8 << 20
	for name, run := range faultStragglers {
		t.Run(name, func(t *testing.T) {
			f := newFaultFlow(t, t.TempDir(), *faultMaxDiskMB)
			run(f, 2*limit+2*block)
			for accepted := true; accepted; {
				accepted = f.offer("")
			}
			full := f.used()
			f.await("all is acked", func() bool { return f.ackSome() == 0 })
			rest := int64(faultSlack)
			if strings.Contains(name, "stuck") {
				rest += 2 * block
			}
			f.await("the folder shrinks", func() bool { return f.used() < rest && f.bus().Bytes < limit/4 })
			t.Logf("%d KB at the peak, %d KB when full, %d KB after a drain", f.peak>>10, full>>10, f.used()>>10)
			if f.peak > limit+limit/4+3*block {
				t.Errorf("that is too much for a max_disk of %d KB", limit>>10)
			}
		})
	}
}

func TestFaultsDelayedMessagesWaitForRoomAndComeOnce(t *testing.T) {
	root := mountFaultDisk(t)
	f := newFaultFlow(t, filepath.Join(root, "data"), 1000)
	const count = 40
	delayed := client.Publication{Topic: "flow", BodyBase64: make([]byte, faultFlowSize), Delay: "1s"}
	f.post("/v1/messages", client.Batch{Messages: slices.Repeat([]client.Publication{delayed}, count)})
	other := filepath.Join(root, "other")
	must(t, os.WriteFile(other, make([]byte, faultFree(t, root)-count*faultFlowSize/2), 0o600))
	got := 0
	f.await("they are due", func() bool {
		got += f.ackSome()
		return got >= count || strings.Contains(f.last.stderr(), "cannot publish the messages that are due")
	})
	must(t, os.Remove(other))
	f.await("they have all come", func() bool {
		got += f.ackSome()
		status := f.bus()
		return status.Delayed == 0 && status.Groups[0].Backlog == 0
	})
	if got != count {
		t.Errorf("%d deliveries of %d messages", got, count)
	}
}

func TestFaultsWhatStaysBehindDoesNotFillASmallDisk(t *testing.T) {
	for name, run := range faultStragglers {
		t.Run(name, func(t *testing.T) {
			f := newFaultFlow(t, filepath.Join(mountFaultDisk(t), "data"), 1000)
			run(f, int64(*faultDiskMB)<<21)
			if log := f.last.stderr(); strings.Contains(log, "no space left") {
				t.Errorf("the disk has been full:\n%s", log)
			}
		})
	}
}

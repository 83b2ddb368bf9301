package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirproxy/weir/client"
)

var faultDiskMB = flag.Int("disk", 16, "the size in MB of the disks that the fault tests fill")

// A faultDisk is a small file system with traffic on it.
type faultDisk struct {
	*faultTraffic
	root string
}

func mountFaultDisk(t *testing.T) (root string) {
	root = t.TempDir()
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", fmt.Sprintf("size=%dm", *faultDiskMB), "weir-test", root).CombinedOutput(); err != nil {
		t.Skipf("cannot mount a tmpfs: %v: %s", err, out)
	}
	t.Cleanup(func() {
		if out, err := exec.Command("umount", root).CombinedOutput(); err != nil {
			t.Errorf("umount: %v: %s", err, out)
		}
	})
	return root
}

func newFaultDisk(t *testing.T) *faultDisk {
	root := mountFaultDisk(t)
	d := &faultDisk{newFaultTraffic(t, filepath.Join(root, "data"), *faultDiskMB<<10), root}
	d.start()
	d.awaitBallast()
	return d
}

func (d *faultDisk) awaitBallast() {
	d.t.Helper()
	d.await("the ballast is laid", func() bool { return d.files()["/ballast"] >= min(8<<20, int64(*faultDiskMB)<<20/16) })
}

func faultFree(t *testing.T, root string) int64 {
	var fs syscall.Statfs_t
	must(t, syscall.Statfs(root, &fs))
	return int64(fs.Bavail * uint64(fs.Bsize))
}

// fill is another program, which takes every byte that is free.
func (d *faultDisk) fill() {
	file, err := os.OpenFile(filepath.Join(d.root, "other"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		d.t.Error(err)
		return
	}
	defer file.Close()
	for chunk := make([]byte, 256<<10); err == nil; {
		_, err = file.Write(chunk)
	}
}

// keepFull takes each byte that comes free as well.
func (d *faultDisk) keepFull() (stop func()) {
	d.fill()
	return d.crew(func(ctx context.Context, _ *rand.Rand) {
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			d.fill()
		}
	})
}

func (d *faultDisk) empty() { must(d.t, os.Remove(filepath.Join(d.root, "other"))) }

// awaitMore waits until a counter has grown by n.
func (d *faultDisk) awaitMore(what string, n int64, counter interface{ Load() int64 }) {
	d.t.Helper()
	goal, began := counter.Load()+n, time.Now()
	d.await(what, func() bool { return counter.Load() >= goal })
	d.t.Logf("%v until %s", time.Since(began).Round(time.Millisecond), what)
}

// buildBacklog publishes until a share of the disk is used.
func (d *faultDisk) buildBacklog(share float64) {
	d.t.Helper()
	defer d.publishers()()
	d.await("there is a backlog", func() bool { return float64(d.bus().Bytes) > share*float64(*faultDiskMB<<20) })
}

// awaitBacklogConsumed waits for the groups that need no room to go on.
func (d *faultDisk) awaitBacklogConsumed() {
	d.t.Helper()
	began := time.Now()
	d.await("the backlog is consumed", func() bool {
		return !slices.ContainsFunc(d.bus().Groups, func(g client.Group) bool {
			return (g.Name == "all" || g.Name == faultExact) && g.Backlog > 20
		})
	})
	d.t.Logf("%v until the backlog is consumed", time.Since(began).Round(time.Millisecond))
}

// read has reads go through the gateway.
func (d *faultDisk) read(ctx context.Context, _ *rand.Rand) {
	for ; ctx.Err() == nil; time.Sleep(5 * faultPause) {
		if reply := d.ask(http.MethodGet, "/read", nil); !reply.ok() {
			d.t.Errorf("a read got %v", reply)
		}
	}
}

// finish checks that the bus has lost nothing, has answered every publisher, and is ready for the next time.
func (d *faultDisk) finish() {
	d.t.Helper()
	slowest := time.Duration(d.slowest.Load())
	if d.t.Logf("the slowest refusal took %v", slowest); slowest > 4*time.Second || d.unanswered.Load() > 0 {
		d.t.Errorf("publishers have waited for a timeout, and %d had no answer", d.unanswered.Load())
	}
	d.kill() // which ends the leases that hang, and shows what is on disk
	d.start()
	d.audit()
	d.awaitBallast()
}

func TestFaultsPublishersAreRefusedBeforeTheDiskIsFull(t *testing.T) {
	d := newFaultDisk(t)
	d.gentle.Store(true)
	for range 2 {
		stopPublishers := d.publishers()
		d.awaitMore("publishers are refused", 50, &d.refused)
		if status := d.bus(); status.Bytes < int64(*faultDiskMB<<20)/3 || faultFree(t, d.root) == 0 {
			t.Errorf("publishers are refused with %d bytes stored and %d free: %v", status.Bytes, faultFree(t, d.root), d.files())
		}
		stopConsumers := d.consumers()
		d.awaitMore("publishers are accepted again", 300, &d.accepted)
		stopPublishers()
		stopConsumers()
	}
	if log := d.last.stderr(); strings.Contains(log, "no space left") {
		t.Errorf("the disk has been full:\n%s", log)
	}
	d.finish()
}

func TestFaultsAcksFreeADiskThatAnotherProgramHasFilled(t *testing.T) {
	d := newFaultDisk(t)
	d.gentle.Store(true)
	d.buildBacklog(0.5)
	stopReads, stopPublishers := d.crew(d.read), d.publishers()
	d.fill()
	d.awaitMore("publishers are refused", 50, &d.refused)
	stopConsumers := d.consumers()
	d.awaitMore("acks have made room for publishers", 300, &d.accepted)
	stopPublishers()
	stopConsumers()
	stopReads()
	d.finish()
}

func TestFaultsTheBusOutlastsADiskThatIsKeptFull(t *testing.T) {
	d := newFaultDisk(t)
	d.gentle.Store(true)
	d.buildBacklog(0.5)
	stopReads, stopPublishers := d.crew(d.read), d.publishers()
	stopFilling := d.keepFull()
	d.awaitMore("publishers are refused", 50, &d.refused)
	stopConsumers := d.consumers()
	d.awaitBacklogConsumed()
	d.gentle.Store(false)
	for range 2 {
		d.awaitMore("publishers are refused", 300, &d.refused)
		stopFilling()
		d.empty()
		d.awaitMore("publishers are accepted again", 300, &d.accepted)
		stopFilling = d.keepFull()
	}
	stopFilling()
	d.empty()
	d.awaitMore("publishers are accepted again", 300, &d.accepted)
	stopPublishers()
	stopConsumers()
	stopReads()
	d.finish()
}

func TestFaultsWeirStartsOnAFullDisk(t *testing.T) {
	for name, starts := range map[string]int{"with its ballast": 1, "with its ballast spent": 2} {
		t.Run(name, func(t *testing.T) {
			d := newFaultDisk(t)
			d.gentle.Store(true)
			d.buildBacklog(0.5)
			for range starts {
				d.kill()
				d.fill()
				d.start()
				if reply := d.post("/v1/topics/order.read", 1); reply.status != http.StatusServiceUnavailable {
					t.Fatalf("a publisher got %v", reply)
				}
			}
			stopReads, stopConsumers := d.crew(d.read), d.consumers()
			if d.awaitBacklogConsumed(); starts > 1 { // to drop what is acked takes a little room
				d.empty()
			}
			stopPublishers := d.publishers()
			d.awaitMore("publishers are accepted again", 300, &d.accepted)
			stopPublishers()
			stopConsumers()
			stopReads()
			d.finish()
		})
	}
}

func TestFaultsJobsFreeADiskThatAnotherProgramHasFilled(t *testing.T) {
	root := mountFaultDisk(t)
	must(t, os.WriteFile(filepath.Join(root, "weir.yaml"), []byte("queues: {q: {}}"), 0o600))
	u := &busUser{weir: startIn(t, root, anyPorts...), t: t}
	eventually(func() bool {
		ballast, err := os.Stat(filepath.Join(root, "weir-data", "ballast"))
		return err == nil && ballast.Size() >= min(8<<20, int64(*faultDiskMB)<<20/16)
	})
	add := func() bool {
		status, _, _ := u.try("POST /v1/jobs", `{"queue": "q", "payload": "`+strings.Repeat("x", 50_000)+`"}`)
		return status == http.StatusCreated
	}
	jobs, ran := 0, map[string]int{}
	for add() {
		jobs++
	}
	(&faultDisk{root: root}).fill()
	if !eventually(func() bool {
		for _, a := range ask[client.JobAttempts](u, http.StatusOK, "POST /v1/queues/q/pull", `{"max": 50}`).Jobs {
			ran[a.ID]++
			u.try("POST /v1/queues/q/ack", receipts("", pulled{Receipt: a.Receipt})) // which is stored later if not now
		}
		return u.metric("weir_queue_backlog{") == 0
	}) || len(ran) != jobs || u.metric("weir_queue_delivered_total") != float64(jobs) {
		t.Fatalf("%d of %d jobs have run, and the backlog is %v", len(ran), jobs, u.metric("weir_queue_backlog{"))
	}
	if !eventually(add) {
		t.Error("the room does not come back")
	}
}

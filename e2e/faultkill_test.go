package e2e

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var faultKills = flag.Int("kills", 5, "how often weir is killed under load")

func TestFaultsKillsLoseNothingThatIsConfirmed(t *testing.T) {
	f := newFaultTraffic(t, t.TempDir(), 600)
	dice, startUp := f.dice(), 200*time.Millisecond
	stopPublishers, stopConsumers := f.publishers(), f.consumers()
	early, carried, slowest := 0, 0, time.Duration(0)
	for cycle := range *faultKills {
		if cycle%3 == 0 {
			f.spawn()
			time.Sleep(time.Duration(dice.Int64N(int64(startUp))))
			if !strings.Contains(f.kill(), "weir is ready") {
				early++
			}
		}
		accepted := f.accepted.Load()
		startUp = f.start()
		slowest = max(slowest, startUp)
		f.await("a message is accepted", func() bool { return f.accepted.Load() > accepted })
		if cycle%4 == 1 {
			time.Sleep(2 * time.Second) // for which a lease must hang, to be carried forward
			f.await("a message is carried forward", func() bool { return faultHasCarried(f.data) })
		}
		time.Sleep(time.Duration(dice.Int64N(int64(time.Second))))
		if log := f.kill(); strings.Contains(log, "level=ERROR") {
			t.Errorf("in cycle %d:\n%s", cycle, log)
		}
		if faultHasCarried(f.data) {
			carried++
		}
	}
	stopPublishers()
	stopConsumers()
	f.start()
	f.audit()
	// Idempotency keys and QoS 2's acks stay for their window.
	kept := int64(f.ledger.count(faultConfirmed)+f.ledger.count(faultAcked)) * 32
	f.await("the disk is given back", func() bool { return f.used() < faultSlack+kept })
	t.Logf("%d kills under load, %d of them with messages carried forward, and %d kills during start-up; slowest start %v; %d KB left on disk",
		*faultKills, carried, early, slowest.Round(time.Millisecond), f.used()>>10)
}

// faultSlack is what the data folder may hold beside messages and keys.
const faultSlack = 1 << 20

func faultBlocks(data string) []string {
	blocks, _ := filepath.Glob(filepath.Join(data, "jetstream/*/streams/WEIR_messages/msgs/*.blk"))
	return blocks
}

func faultHasCarried(data string) bool {
	for _, block := range faultBlocks(data) {
		if content, _ := os.ReadFile(block); bytes.Contains(content, []byte("weir.messages.c-")) {
			return true
		}
	}
	return false
}

// It also shows that weir runs on a journal that has lost its end, and counts its backlog down to nothing.
func TestFaultCheckerFindsALossOnDisk(t *testing.T) {
	f := newFaultTraffic(t, t.TempDir(), 600)
	f.start()
	dice := f.dice()
	for range 40 {
		d := f.draft(dice, "k")
		d.Delay = ""
		f.send(dice, []faultDraft{d})
	}
	f.kill()
	for _, block := range faultBlocks(f.data) {
		info, err := os.Stat(block)
		must(t, err)
		must(t, os.Truncate(block, info.Size()/2))
	}
	f.start()
	f.drain()
	if faults := f.ledger.check(); len(faults) == 0 || !strings.HasPrefix(faults[0], "lost") {
		t.Errorf("half of the journal is gone, and the checker says %q", faults)
	}
}

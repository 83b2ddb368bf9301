package node

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// PaceCollector keeps the process near the size of its cache. By default Go lets the heap double
// between collections; this lets it grow by a quarter, or by 16 MB if that is more. While the bus is at work,
// whose every byte is garbage within moments, that is 48 MB. GOGC or GOMEMLIMIT in the environment turns it off.
func (n *Node) PaceCollector() {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") == "" {
		n.pace(0)
	}
}

// pace runs after each collection, and is told the bus's traffic at the one before.
func (n *Node) pace(before uint64) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	const leastHeap = 4 << 20
	headroom, traffic := uint64(16<<20), n.state.desk.Traffic()
	if traffic != before {
		headroom *= 3
	}
	debug.SetGCPercent(int(max(25, 100*headroom/max(live[0].Value.Uint64(), leastHeap))))
	runtime.AddCleanup(new(*byte), n.pace, traffic)
}

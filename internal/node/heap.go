package node

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// PaceCollector keeps the process near the size of its cache. By default Go lets the heap double
// between collections; this lets it grow by a quarter, or by 16 MB if that is more. GOGC or
// GOMEMLIMIT in the environment turns it off.
func PaceCollector() {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") == "" {
		pace(struct{}{})
	}
}

// pace runs after each collection.
func pace(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	const headroom, leastHeap = 16 << 20, 4 << 20
	debug.SetGCPercent(int(max(25, 100*headroom/max(live[0].Value.Uint64(), leastHeap))))
	runtime.AddCleanup(new(*byte), pace, struct{}{})
}

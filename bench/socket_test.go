package main

import (
	"maps"
	"testing"
)

func TestASocketThatItsProcessClosedIsNotOpen(t *testing.T) {
	got := openSockets(`  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode
   0: 0100007F:0050 0100007F:0100 01 00000000:00000000 00:00000000 00000000     0        0 4711 1
   1: 0100007F:0050 0100007F:0101 04 00010000:00000000 04:00000010 00000000     0        0 0 1
`)
	if !maps.Equal(got, map[ports]bool{{80, 256}: true}) {
		t.Errorf("got %v", got)
	}
}

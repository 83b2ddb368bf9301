package stream

import (
	"github.com/nats-io/nats.go/jetstream"
)

// Up to these sizes, a few blocks of the usual size would be much of a disk, or of what the journals are to hold.
const smallDisk, smallPayload = 128 << 20, 32 << 20

// Expect tells the engine how much its journals will hold at most, before they are opened.
func (e *Engine) Expect(bytes int64) { e.expected = bytes }

func (e *Engine) isSmall() bool {
	if e.host == nil {
		return false
	}
	_, size := e.Disk()
	return size > 0 && size <= smallDisk || e.expected > 0 && e.expected <= smallPayload
}

// useSmallBlocks has the server keep a stream in files of 32KB, and not of 4MB or 8MB. It gives back nothing of the
// last file while one record in it stays, and needs room for a copy to give back part of another.
//
// The server has no setting for this. It sizes blocks by a stream's most records times their largest size, as a
// uint64. These limits are never reached, and that product wraps to zero.
func useSmallBlocks(config *jetstream.StreamConfig) {
	const estimatedOverhead = 290 // which the server adds to the size
	config.MaxMsgs, config.MaxMsgSize = 1<<62, 8<<20-estimatedOverhead
}

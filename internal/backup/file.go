package backup

import (
	"time"

	"github.com/weirproxy/weir/client"
)

// A file is a line that gives its format, and then blocks. Each is a kind, a length of four bytes, that much Zstandard,
// and the XXH64 of the file up to there. What is compressed is items, each after its length.
const (
	magic  = "weir backup "
	format = 1

	headSize, sumSize = 5, 8
	// A block is restored in one write, so this is also what a crash can make a restore repeat.
	fullBlock, fullItems = 1 << 20, 2000
	maxBlock             = 16 << 20
)

// A kind says what a block's items are.
type kind byte

// The kinds, in about the order in which they are written.
const (
	opening   kind = 'B' // one header
	groups    kind = 'g'
	dead      kind = 'd'
	attempts  kind = 't'
	keys      kind = 'k'
	acked     kind = 'a'
	backlog   kind = 'm'
	delayed   kind = 'l'
	queues    kind = 'q'
	endedJobs kind = 'e'
	openJobs  kind = 'j'
	schedules kind = 's'
	switches  kind = 'w'
	additions kind = 'f'
	ending    kind = 'E' // one empty item
	failure   kind = 'X' // in its place, the reason
)

// A block is items of one kind.
type block struct {
	kind  kind
	items [][]byte
}

// countIn adds the block to some counts, and reports whether it is of a kind that is restored.
func (b block) countIn(h *client.Holdings) bool {
	count := map[kind]*int{
		groups: &h.Groups, dead: &h.DeadLetters, attempts: new(int), keys: &h.Keys, acked: &h.Acked, backlog: &h.Messages, delayed: &h.Delayed,
		queues: &h.Queues, endedJobs: &h.EndedJobs, openJobs: &h.OpenJobs, schedules: &h.Schedules, switches: &h.Switches, additions: &h.Additions,
	}[b.kind]
	if count != nil {
		*count += len(b.items)
	}
	return count != nil
}

// A header begins a file. Its JSON is a stored format.
type header struct {
	ID              string    `json:"id"`
	Created         time.Time `json:"created"`
	WithoutBacklogs bool      `json:"without_backlogs,omitempty"`
}

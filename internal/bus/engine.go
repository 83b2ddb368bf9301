package bus

import (
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/topic"
)

// An Engine keeps messages until their groups have acked them. Leases, retries, delays, dead letters and limits
// are the bus's own. Package enginetest holds an engine to this.
type Engine interface {
	// Declare returns a group's queue, which it makes if need be. From now on the queue gets the messages with
	// these topics. Each group is declared after each start, before anything is published.
	Declare(group string, topics topic.Patterns) (Queue, error)
	// Delete drops a group's queue and what it holds, if there is one.
	Delete(group string) error
	// Publish adds each message to the queues that it is To or For, or else to all that take its topic. Unless
	// it fails, they are on disk, and their idempotency keys are remembered through a crash. Calls do not overlap.
	Publish([]*message.Message) error
	// Close saves the acks so far.
	Close()
}

// A Remote is an engine that keeps its messages at a broker, which can be down and has other publishers too.
type Remote interface {
	Engine
	// Trouble says why a Publish would fail now, if that is known: for a group, or with no name for all.
	Trouble(group string) error
	// Stall says why a group gets no messages from the broker now, if it does not. Its backlog may then be short.
	Stall(group string) error
	// Stored returns the size of all backlogs.
	Stored() int64
	// Overhear has the other publishers' messages shown to a function, or with nil no longer. It does not wait,
	// but returns how to wait until that has begun.
	Overhear(func(*message.Message)) (await func())
}

// troubleOf is [Remote.Trouble] for any engine.
func troubleOf(e Engine, group string) error {
	if remote, ok := e.(Remote); ok {
		return remote.Trouble(group)
	}
	return nil
}

// A Queue holds one group's messages, in the order in which they were published.
type Queue interface {
	// Fetch returns the next few messages, or none without waiting for more. It returns each once, and again
	// after a restart unless it was acked. Calls do not overlap.
	Fetch() ([]Delivery, error)
	// Arrivals is signalled when Fetch may have more.
	Arrivals() <-chan struct{}
	// Ack removes messages. That reaches the disk soon, or with Sync before that returns.
	Ack(tags ...uint64)
	Sync() error
	// Backlog returns how much has not been acked.
	Backlog() (messages int, bytes int64)
}

// A Delivery is a message with the tag that acks it.
type Delivery struct {
	*message.Message
	Tag uint64
	// Fault, if there is one, makes it a dead letter at once.
	Fault string
}

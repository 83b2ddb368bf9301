package stream

import (
	"time"
	_ "unsafe" // for linkname
)

// The server waits from 4 to 9 seconds before it replaces a leader, and again after a split vote. It has no setting
// for that but the variables that its own tests change. A test here fails if a new version renames them.
var (
	//go:linkname heartbeat github.com/nats-io/nats-server/v2/server.hbInterval
	heartbeat time.Duration
	//go:linkname soonestElection github.com/nats-io/nats-server/v2/server.minElectionTimeout
	soonestElection time.Duration
	//go:linkname latestElection github.com/nats-io/nats-server/v2/server.maxElectionTimeout
	latestElection time.Duration
	//go:linkname quorumLostAfter github.com/nats-io/nats-server/v2/server.lostQuorumInterval
	quorumLostAfter time.Duration
	//go:linkname quorumCheckedEvery github.com/nats-io/nats-server/v2/server.lostQuorumCheck
	quorumCheckedEvery time.Duration
)

// electionsHastened says that all of those were the server's.
var electionsHastened = hastenElections()

func hastenElections() bool {
	linked := min(heartbeat, soonestElection, latestElection, quorumLostAfter, quorumCheckedEvery) > 0
	heartbeat = 250 * time.Millisecond
	soonestElection = 1500 * time.Millisecond
	latestElection = 3 * time.Second
	quorumLostAfter, quorumCheckedEvery = 3*time.Second, time.Second
	return linked
}

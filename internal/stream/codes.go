package stream

import (
	"errors"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

// The server's codes that the client library has no names for.
const (
	errNoPeers       jetstream.ErrorCode = 10005 // for a stream with more replicas than there are servers
	errUnavailable   jetstream.ErrorCode = 10008 // while there is no leader
	errWrongSequence jetstream.ErrorCode = 10164 // on a cluster, beside the usual one
)

var noRoomCodes = []jetstream.ErrorCode{10002, 10023, 10047, 10077}

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, refusal.ErrorCode)
}

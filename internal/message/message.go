// Package message holds what travels on the bus: as publishers give it, as it is stored, and as consumers see it.
package message

import (
	"crypto/rand"
	"encoding/base32"
	"time"

	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/exchange"
)

// A Message does not change once it is published. Copy it to make another.
type Message struct {
	ID    string
	Topic string
	// Key orders the message behind earlier ones that have the same. Empty means no order.
	Key    string
	Header exchange.Header
	Body
	Published time.Time
	// Due is when a delay ends or the message was replayed, and otherwise Published. Its age runs from then.
	Due time.Time
	// Once is the publisher's idempotency key, which is stored in the same write as the message.
	Once dedupe.Key
	// For, unless it is nil, names the groups that get the message, whatever its topic. It is not stored.
	For []string

	// To is the one group that the message is for, whatever its topic. The rest is what that group has made of it.
	To       string
	Attempts int
	Error    string
	At       time.Time // of its next attempt, or of its death
}

// Size returns about how many bytes the message takes on disk.
func (m *Message) Size() int {
	const overhead = 40
	return overhead + len(m.ID) + len(m.Topic) + len(m.Key) + m.Header.Size() + len(m.Data) + len(m.Error)
}

// IDCoding writes the ids of messages and of jobs.
var IDCoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// NewID returns an id that nobody can guess.
func NewID() string {
	var random [dedupe.KeySize]byte
	rand.Read(random[:])
	return IDCoding.EncodeToString(random[:])
}

// IDOf returns the id of the message that an idempotency key was first given for.
func IDOf(key dedupe.Key) string {
	identity := key.Identity()
	return IDCoding.EncodeToString(identity[:])
}

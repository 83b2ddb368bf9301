package dedupe

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/weirproxy/weir/internal/pack"
)

// A Hash stands for a key. It is cryptographic, so nobody can choose a key that stands for another's.
type Hash [12]byte

// HashOf returns the hash of a key and what it is scoped to.
func HashOf(parts ...string) Hash {
	text := make(pack.Writer, 0, 256)
	text.Strings(parts)
	sum := sha256.Sum256(text)
	return Hash(sum[:])
}

// A Key is a hash with the time at which it was first seen. The zero Key is none.
type Key struct {
	Hash Hash
	// stamp is the clock's milliseconds, which wrap long after any window. Its lowest bit is lastingBit.
	stamp uint32
}

// lastingBit marks a key whose identity does not depend on its time.
const lastingBit = 1

// KeySize is the length of a Key's bytes.
const KeySize = len(Hash{}) + 4

// NewKey returns the key for a hash that is seen now. If lasting, its Identity does not depend on that time.
func NewKey(hash Hash, now time.Time, lasting bool) Key {
	k := Key{hash, uint32(now.UnixMilli()) &^ lastingBit}
	if lasting {
		k.stamp |= lastingBit
	}
	return k
}

// Identity returns what tells the thing that the key was given for from all others.
func (k Key) Identity() [KeySize]byte {
	if k.stamp&lastingBit != 0 {
		k.stamp = lastingBit
	}
	return [KeySize]byte(k.Append(make([]byte, 0, KeySize)))
}

// Append appends the key's bytes.
func (k Key) Append(b []byte) []byte {
	return binary.BigEndian.AppendUint32(append(b, k.Hash[:]...), k.stamp)
}

// KeyFrom reads what Append wrote. Bytes of another length are no key.
func KeyFrom(b []byte) Key {
	if len(b) != KeySize {
		return Key{}
	}
	return Key{Hash(b), binary.BigEndian.Uint32(b[len(Hash{}):])}
}

func age(stamp uint32, now time.Time) time.Duration {
	return time.Duration(int32(uint32(now.UnixMilli())-stamp)) * time.Millisecond
}

package jetstream

import (
	"bytes"
)

// A bitmap has a bit for each message of a record.
type bitmap []byte

func fullBitmap(n int) bitmap { return bytes.Repeat([]byte{0xff}, (n+7)/8) }

func (b bitmap) has(i int) bool { return i/8 < len(b) && b[i/8]&(1<<(i%8)) != 0 }

func (b bitmap) clear(i int) { b[i/8] &^= 1 << (i % 8) }

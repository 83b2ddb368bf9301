package relay

import "github.com/weirproxy/weir/internal/pack"

// A frame is one turn on a line.
type frame struct {
	kind kind
	// more says that data goes on, or to a question yes.
	more       bool
	length     int64 // of the whole body
	head, data []byte
}

type kind int64

// The kinds, which nodes of different versions must agree on.
const (
	unheard  kind = iota // from the server, when no process has the subject
	opens                // a call, with the start of its body
	answers              // likewise
	declines             // in place of that
	wantsMore
	continues
	fails // in place of that, with the reason
	asksIfGone
	tellsIfGone
	pings // which is answered only by a process that does not have the line
	hangsUp
)

func (f frame) encode() []byte {
	w := make(pack.Writer, 0, len(f.head)+len(f.data)+24)
	w.Int(int64(f.kind))
	w.Bool(f.more)
	w.Int(f.length)
	w.Bytes(f.head)
	return append(w, f.data...)
}

func decode(data []byte) frame {
	r := pack.Reader{Rest: data}
	f := frame{kind: kind(r.Int()), more: r.Bool(), length: r.Int(), head: r.Bytes()}
	f.data = r.Rest
	return f
}

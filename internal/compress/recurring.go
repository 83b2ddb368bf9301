package compress

import (
	"bytes"

	"github.com/maypok86/otter/v2"

	"github.com/weirproxy/weir/internal/exchange"
)

const recurringMemory = 32 << 20

// ApplyRecurring is Apply for a plain body in memory that is made anew for each request, and is often
// the same. The codings of recent ones are kept by their hash, and used only for the very same bytes.
func (c *Compressor) ApplyRecurring(req *exchange.Request, resp *exchange.Response, hash uint64) {
	plain := resp.Body.Bytes
	resp.Encoded = false
	if resp.Header.Lists("Cache-Control", "no-store") || !MayTransform(resp.Header) || !c.Suits(resp.Header, int64(len(plain))) {
		c.Apply(req, resp)
		return
	}
	AddVary(&resp.Header)
	coding := Accepted(req.Header).choose(Identity, true)
	if coding == Identity {
		return
	}
	c.once.Do(func() {
		c.recent = otter.Must(&otter.Options[uint64, *Forms]{
			MaximumWeight: recurringMemory,
			Weigher:       func(_ uint64, f *Forms) uint32 { return uint32(f.Size() + len(f.plain)/2) }, // with room for its codings
			Executor:      func(upkeep func()) { upkeep() },
		})
	})
	forms, found := c.recent.GetIfPresent(hash)
	if !found || !bytes.Equal(forms.plain, plain) {
		forms = &Forms{plain: bytes.Clone(plain)}
		c.recent.Set(hash, forms)
	}
	encoded, _ := c.Form(forms, coding)
	Relabel(resp, Identity, coding)
	resp.Body = exchange.Whole(encoded)
}

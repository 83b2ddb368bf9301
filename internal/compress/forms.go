package compress

import (
	"bytes"
	"sync"
	"sync/atomic"

	"github.com/weirproxy/weir/internal/exchange"
)

// Forms is a stored body in each coding that has been asked for. Each is made once.
type Forms struct {
	// Origin is the coding that the body came in.
	Origin Coding

	plain, original []byte
	gzip, zstd      form
	made            atomic.Int64 // bytes in those two
	checked         sync.Once
	isJSON          bool
}

type form struct {
	once  sync.Once
	bytes []byte
}

// NewForms returns the forms of a body, which it keeps. It must decode to at most limit bytes.
func NewForms(origin Coding, body []byte, limit int64) (*Forms, error) {
	plain, err := Decode(origin, body, limit)
	if err != nil {
		return nil, err
	}
	if origin == Identity {
		body = nil
	}
	return &Forms{Origin: origin, plain: plain, original: body}, nil
}

// Plain returns the body in identity coding.
func (f *Forms) Plain() []byte { return f.plain }

// Original returns the body in the coding that it came in.
func (f *Forms) Original() []byte {
	if f.Origin == Identity {
		return f.plain
	}
	return f.original
}

// IsJSON reports whether the plain body is one JSON value. It looks only once.
func (f *Forms) IsJSON() bool {
	f.checked.Do(func() { f.isJSON = exchange.IsJSON(f.plain) })
	return f.isJSON
}

// Size returns the memory that the forms hold so far.
func (f *Forms) Size() int { return 160 + cap(f.plain) + cap(f.original) + int(f.made.Load()) }

// Choose returns the coding in which to send a stored body. suits is what [Compressor.Suits] says of it.
func (c *Compressor) Choose(f *Forms, accept Accept, suits bool) Coding {
	return accept.choose(f.Origin, suits || !c.Off && accept[Identity] == 0)
}

// Form returns a stored body in a coding that Choose gave, and by how much that made the forms grow.
func (c *Compressor) Form(f *Forms, coding Coding) (body []byte, grew int) {
	switch coding {
	case Identity:
		return f.plain, 0
	case f.Origin:
		return f.original, 0
	}
	form := &f.gzip
	if coding == Zstd {
		form = &f.zstd
	}
	form.once.Do(func() {
		form.bytes = bytes.Clone(encode(coding, c.Level, f.plain))
		grew = cap(form.bytes)
		f.made.Add(int64(grew))
	})
	return form.bytes, grew
}

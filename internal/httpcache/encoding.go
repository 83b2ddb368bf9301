package httpcache

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/weirproxy/weir/internal/compress"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/pack"
)

// objectFormat is the version of an object in a shared tier.
const objectFormat = 1

// encodeObject leaves out notes, and responses that every request has to ask the origin about.
func encodeObject(b []byte, o *object) ([]byte, bool) {
	if o.note != "" || o.askedBy != 0 || o.askEachTime() {
		return nil, false
	}
	w := pack.Writer(b)
	for _, n := range []int64{
		objectFormat, int64(o.status), int64(o.lifetime), int64(o.whileRevalidate), int64(o.ifError),
		int64(math.Float64bits(o.share)), int64(o.body.Origin),
	} {
		w.Int(n)
	}
	for _, flag := range []bool{o.opaque, o.neverStale, o.statedWindowsOnly, o.public} {
		w.Bool(flag)
	}
	w.Time(o.born)
	w.String(o.phrase)
	w.String(o.selector)
	w.Strings(o.vary)
	w.Int(int64(len(o.header)))
	for _, f := range o.header {
		w.String(f.Name)
		w.String(f.Value)
	}
	return append(w, o.body.Original()...), true
}

var errOtherFormat = errors.New("the object is of another format")

func (s *Store) decodeObject(b []byte) (o object, size int, err error) {
	in := pack.Reader{Rest: b}
	if in.Int() != objectFormat {
		return o, 0, errOtherFormat
	}
	o.status = int(in.Int())
	o.lifetime, o.whileRevalidate, o.ifError = time.Duration(in.Int()), time.Duration(in.Int()), time.Duration(in.Int())
	o.share = math.Float64frombits(uint64(in.Int()))
	coding := compress.Coding(in.Int())
	o.opaque, o.neverStale, o.statedWindowsOnly, o.public = in.Bool(), in.Bool(), in.Bool(), in.Bool()
	o.born, o.phrase, o.selector, o.vary = in.Time(), in.Text(), in.Text(), in.Strings()
	header := make(exchange.Header, in.Count())
	for i := range header {
		header[i] = exchange.Field{Name: in.Text(), Value: in.Text()}
	}
	limit := s.maxObject.Load()
	if o.status < 200 || o.status > 999 || coding > compress.Zstd || int64(len(in.Rest)) > limit || in.Err() != nil {
		return o, 0, cmp.Or(in.Err(), errOtherFormat)
	}
	if now := time.Now(); o.born.After(now) { // by another node's clock
		o.born = now
	}
	o.setHeader(header)
	if o.body, err = compress.NewForms(coding, bytes.Clone(in.Rest), limit); err != nil {
		return o, 0, err
	}
	return o, o.size(), nil
}

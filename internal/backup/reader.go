package backup

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zstd"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/pack"
)

// A reader goes through a file once.
type reader struct {
	in      *bufio.Reader
	sum     *xxhash.Digest
	decoder *zstd.Decoder
	packed  []byte
	offset  int64
	// Backup has the counts of the blocks so far.
	client.Backup
}

// ErrCut is the error for a file that ends too soon.
var ErrCut = errors.New("the backup is cut short or damaged")

var errNoBackup = errors.New("this is not a backup of weir")

// newReader reads as far as the header.
func newReader(in io.Reader) (r *reader, err error) {
	r = &reader{in: bufio.NewReader(in), sum: xxhash.New()}
	line, err := r.in.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return nil, err
	}
	number, isBackup := strings.CutPrefix(string(line), magic)
	r.Format, err = strconv.Atoi(strings.TrimSuffix(number, "\n"))
	if !isBackup || err != nil || r.Format < 1 {
		return nil, errNoBackup
	}
	if r.Format > format {
		return nil, fmt.Errorf("the backup has format %d, and this weir reads up to format %d; use a later weir", r.Format, format)
	}
	r.pass(line)
	if r.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBlock)); err != nil {
		return nil, err
	}
	first, err := r.read()
	if err != nil {
		return nil, err
	}
	var h header
	if first.kind != opening || json.Unmarshal(first.items[0], &h) != nil || h.ID == "" || len(h.ID) > 100 {
		return nil, r.damaged()
	}
	r.ID = h.ID
	r.Created = h.Created
	r.WithoutBacklogs = h.WithoutBacklogs
	return r, nil
}

// each visits the remaining blocks, with their numbers. It returns nil only if the file is whole.
func (r *reader) each(visit func(n int, b block) error) error {
	for n := 0; ; n++ {
		b, err := r.read()
		switch {
		case err != nil:
		case b.kind == failure:
			err = fmt.Errorf("the backup is not whole, since the node could not finish it: %s", b.items[0])
		case b.kind == ending:
			if _, err = r.in.ReadByte(); err == nil {
				return errors.New("the backup is damaged: something follows its end")
			} else if errors.Is(err, io.EOF) {
				return nil
			}
		case !b.countIn(&r.Holdings):
			err = r.damaged()
		default:
			err = visit(n, b)
		}
		if err != nil {
			return err
		}
	}
}

// read returns a block of one item at least, which borrows nothing.
func (r *reader) read() (b block, err error) {
	head, err := r.take(headSize)
	if err != nil {
		return b, err
	}
	b.kind = kind(head[0])
	size := binary.BigEndian.Uint32(head[1:])
	r.pass(head)
	if size > maxBlock {
		return b, r.damaged()
	}
	rest, err := r.take(int(size) + sumSize)
	if err != nil {
		return b, err
	}
	r.pass(rest[:size])
	if binary.BigEndian.Uint64(rest[size:]) != r.sum.Sum64() {
		return b, r.damaged()
	}
	r.pass(rest[size:])
	plain, err := r.decoder.DecodeAll(rest[:size], nil)
	items := pack.Reader{Rest: plain}
	for len(items.Rest) > 0 && items.Err() == nil && len(b.items) < fullItems {
		b.items = append(b.items, items.Bytes())
	}
	if err != nil || items.Err() != nil || len(items.Rest) > 0 || len(b.items) == 0 {
		return b, r.damaged()
	}
	return b, nil
}

// take returns the next bytes, which are good until the next call.
func (r *reader) take(n int) ([]byte, error) {
	r.packed = append(r.packed[:0], make([]byte, n)...)
	got, err := io.ReadFull(r.in, r.packed)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("%w: it ends after %d bytes, without its end mark", ErrCut, r.offset+int64(got))
	}
	return r.packed, err
}

func (r *reader) pass(b []byte) {
	_, _ = r.sum.Write(b) // which never fails
	r.offset += int64(len(b))
}

func (r *reader) damaged() error {
	return fmt.Errorf("the backup is damaged within its first %d bytes", r.offset)
}

// Verify reads a whole file, and describes it.
func Verify(in io.Reader) (client.Backup, error) {
	r, err := newReader(in)
	if err != nil {
		return client.Backup{}, err
	}
	err = r.each(func(int, block) error { return nil })
	return r.Backup, err
}

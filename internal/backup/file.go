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

// A file is a line that gives its format, and then blocks. Each is a kind, a length of four bytes, that much Zstandard,
// and the XXH64 of the file up to there. What is compressed is items, each after its length.
const (
	magic  = "weir backup "
	format = 1

	headSize, sumSize = 5, 8
	// A block is restored in one write, so this is also what a crash can make a restore repeat.
	fullBlock, fullItems = 1 << 20, 2000
	maxBlock             = 16 << 20
)

// A kind says what a block's items are.
type kind byte

// The kinds, in about the order in which they are written.
const (
	opening   kind = 'B' // one header
	groups    kind = 'g'
	dead      kind = 'd'
	attempts  kind = 't'
	keys      kind = 'k'
	acked     kind = 'a'
	backlog   kind = 'm'
	delayed   kind = 'l'
	queues    kind = 'q'
	endedJobs kind = 'e'
	openJobs  kind = 'j'
	schedules kind = 's'
	switches  kind = 'w'
	additions kind = 'f'
	ending    kind = 'E' // one empty item
	failure   kind = 'X' // in its place, the reason
)

// A block is items of one kind.
type block struct {
	kind  kind
	items [][]byte
}

// countIn adds the block to some counts, and reports whether it is of a kind that is restored.
func (b block) countIn(h *client.Holdings) bool {
	count := map[kind]*int{
		groups: &h.Groups, dead: &h.DeadLetters, attempts: new(int), keys: &h.Keys, acked: &h.Acked, backlog: &h.Messages, delayed: &h.Delayed,
		queues: &h.Queues, endedJobs: &h.EndedJobs, openJobs: &h.OpenJobs, schedules: &h.Schedules, switches: &h.Switches, additions: &h.Additions,
	}[b.kind]
	if count != nil {
		*count += len(b.items)
	}
	return count != nil
}

// A writer makes a file.
type writer struct {
	out     io.Writer
	sum     *xxhash.Digest
	encoder *zstd.Encoder

	kind   kind
	items  pack.Writer
	count  int
	packed []byte
}

func newWriter(out io.Writer, h header) (w *writer, err error) {
	w = &writer{sum: xxhash.New()}
	w.out = io.MultiWriter(out, w.sum)
	w.encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false))
	if err != nil {
		return nil, err
	}
	item, err := json.Marshal(h)
	if err == nil {
		_, err = fmt.Fprintf(w.out, "%s%d\n", magic, format)
	}
	if err == nil {
		err = w.add(opening, item)
	}
	return w, err
}

func (w *writer) add(k kind, item []byte) error {
	if w.count > 0 && (k != w.kind || len(w.items) >= fullBlock || w.count == fullItems) {
		if err := w.flush(); err != nil {
			return err
		}
	}
	w.kind, w.count = k, w.count+1
	w.items.Bytes(item)
	return nil
}

func (w *writer) flush() error {
	w.packed = w.encoder.EncodeAll(w.items, append(w.packed[:0], byte(w.kind), 0, 0, 0, 0))
	binary.BigEndian.PutUint32(w.packed[1:], uint32(len(w.packed)-headSize))
	w.items, w.count = w.items[:0], 0
	_, err := w.out.Write(w.packed)
	if err == nil {
		_, err = w.out.Write(w.sum.Sum(nil))
	}
	return err
}

// end writes the last block, which says why the backup has failed if it has. It returns that error, or its own.
func (w *writer) end(failed error) error {
	last, text := ending, ""
	if failed != nil {
		last, text = failure, failed.Error()
	}
	err := w.add(last, []byte(text))
	if err == nil {
		err = w.flush()
	}
	if failed != nil {
		return failed
	}
	return err
}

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

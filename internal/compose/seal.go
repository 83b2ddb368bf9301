package compose

import (
	"encoding/binary"
	"encoding/hex"

	"github.com/cespare/xxhash/v2"

	"github.com/weirproxy/weir/internal/compress"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/httpcache"
)

// Seal readies a spliced response for its client, as the cache does a stored one: with an ETag, in a
// coding that the client accepts, or as a 304.
func Seal(req *exchange.Request, resp *exchange.Response, compressor *compress.Compressor) {
	var sum [8]byte
	hash := xxhash.Sum64(resp.Body.Bytes)
	binary.BigEndian.PutUint64(sum[:], hash)
	resp.Header.Add("ETag", resp.Scratch.Keep(append(hex.AppendEncode(append(resp.Scratch.Tail(), '"'), sum[:]), '"')))
	compressor.ApplyRecurring(req, resp, hash)
	httpcache.AnswerCondition(req, resp)
}

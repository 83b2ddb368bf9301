package http1

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/weirproxy/weir/internal/exchange"
)

func TestAHeaderThatExpandsIsRefusedUncopied(t *testing.T) {
	from := &http2.MetaHeadersFrame{Fields: slices.Repeat([]hpack.HeaderField{{Name: "x", Value: strings.Repeat("a", 4000)}}, 30)}
	var req exchange.Request
	req.Scratch.Join("some room")
	allocations := testing.AllocsPerRun(10, func() {
		if _, err := ConvertRequest(from, 36<<10, &req); !errors.Is(err, ErrHeadTooLarge) {
			t.Fatal(err)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

package filter

import (
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestAListMeansTheSameHoweverItIsSaved(t *testing.T) {
	for _, text := range []string{
		"1\né,2\n", "1\r\né,2\r\n", "1\ré,2\r", "1\ne\u0301,2\n", "\uFEFF 1 \n\n\té,2\n", "\"1\"\r\n\"é,2\"\r\n\"\"\r\n", "1,\né,2;;\n,\n",
		"\xff\xfe1\x00\r\x00\n\x00\xe9\x00,\x002\x00\n\x00", "\xfe\xff\x001\x00\n\x00\xe9\x00,\x002\x00\n",
	} {
		l, err := newList(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		var got []uint64
		if err = l.read(t.Context(), iotest.OneByteReader(strings.NewReader(text))); err == nil {
			err = l.each(t.Context(), func(hash uint64) { got = append(got, hash) })
		}
		l.close()
		first, _ := hashOf(`"1"`) // as a request may have it
		second, _ := hashOf("e\u0301,2")
		column, _ := hashOf("'é'")
		if err != nil || l.unended || l.ids != 2 || !slices.Equal(got, []uint64{first, second, column}) {
			t.Errorf("%q: %d ids, %v", text, l.ids, err)
		}
	}
}

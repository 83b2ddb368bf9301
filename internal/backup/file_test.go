package backup

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
)

func fileOf(t *testing.T, failed error) []byte {
	t.Helper()
	var file bytes.Buffer
	w, err := newWriter(&file, header{ID: "id"})
	for _, k := range []kind{groups, backlog, backlog, openJobs} {
		err = errors.Join(err, w.add(k, []byte("item")))
	}
	if ended := w.end(failed); err != nil || !errors.Is(ended, failed) {
		t.Fatal(err, ended)
	}
	return file.Bytes()
}

func TestEachCutAndEachChangedByteIsRefused(t *testing.T) {
	whole := fileOf(t, nil)
	if held, err := Verify(bytes.NewReader(whole)); err != nil || held.Messages != 2 || held.OpenJobs != 1 || held.ID != "id" {
		t.Fatal(held, err)
	}
	for i := range whole {
		changed := slices.Clone(whole)
		changed[i] ^= 1 << (i % 8)
		for _, file := range [][]byte{whole[:i], changed} {
			if _, err := Verify(bytes.NewReader(file)); err == nil {
				t.Errorf("a fault at byte %d passes", i)
			}
		}
	}
}

func TestARefusalNamesItsCause(t *testing.T) {
	whole := string(fileOf(t, nil))
	for _, c := range [][2]string{
		{"", "not a backup"},
		{strings.Repeat("x", 10_000), "not a backup"},
		{"weir backup 2\n", "format 2"},
		{whole[:len(whole)-1], "cut short"},
		{whole + whole, "follows its end"},
		{string(fileOf(t, errors.New("the store is away"))), "could not finish it: the store is away"},
	} {
		if _, err := Verify(strings.NewReader(c[0])); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("got %v, want %q", err, c[1])
		}
	}
}

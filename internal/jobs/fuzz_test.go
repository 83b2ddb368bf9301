package jobs

import (
	"bytes"
	"testing"

	"github.com/weirproxy/weir/client"
)

// No record breaks its reader, and what is read is written again without loss.
func FuzzStoredJob(f *testing.F) {
	for _, o := range []Order{
		{Queue: "q", Payload: []byte("1"), Key: "k", Trace: client.Trace{Parent: "00-0000000000000000000000000000000a-000000000000000b-01"}},
		{Queue: "q", Route: "r", Write: &Write{Method: "POST", Target: "/a?b", Body: []byte("{}")}},
	} {
		job, _ := o.job()
		job.result = &Result{Status: 200, Body: []byte("a")}
		job.record(event{state: failed, by: "w", error: "e"})
		stored, _ := job.MarshalBinary()
		f.Add(stored)
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		job := decodeJob(stored)
		job.View()
		Attempt{job: job}.AppendJSON(job.AppendBrief(nil, false))
		first, _ := job.MarshalBinary()
		if second, _ := decodeJob(first).MarshalBinary(); !bytes.Equal(first, second) {
			t.Fatalf("%q has become %q", first, second)
		}
	})
}

package main

import (
	"fmt"
	"testing"
)

func TestAPulledReplyGivesItsBodiesAndReceipts(t *testing.T) {
	body := newSource(2, smallMessage).body
	reply := fmt.Appendf(nil, `{"messages":[{"id":"a","body":%s,"receipt":"r1"}, {"receipt": "r2", "body": %s}]}`, body(0), body(1))
	got := newTally(smallMessage, 0, 2, 1)
	if receipts := string(messagePulls.read(reply, got, nil)); receipts != `"r1","r2",` {
		t.Errorf("the receipts are %s", receipts)
	}
	if err := got.verify(); err != nil {
		t.Error(err)
	}
}

func TestAPulledWriteGivesItsRequestsBody(t *testing.T) {
	reply := fmt.Appendf(nil, `{"jobs":[{"payload":{"method":"POST","body":%s},"receipt":"r1"}]}`, newSource(1, smallMessage).body(0))
	got := newTally(smallMessage, 0, 1, 1)
	writePulls.read(reply, got, nil)
	if err := got.verify(); err != nil {
		t.Error(err)
	}
}

func TestAnAckOfJobsHasAResultForEach(t *testing.T) {
	want := `{"receipts":["r1","r2"],"results":{"r1":` + jobResult + `,"r2":` + jobResult + `}}`
	if got := string(jobPulls.ack([]byte(receiptsOpening + `"r1","r2",`))); got != want {
		t.Errorf("got %s", got)
	}
}

func TestABatchFailsUnlessEveryMessageWasStored(t *testing.T) {
	for second, stored := range map[string]bool{
		`,{"id":"b","duplicate":false}`: true,
		`,{"id":"b","duplicate":true}`:  false,
		`,{"error":"the disk is full"}`: false,
		``:                              false,
	} {
		if err := verifyResults([]byte(`{"results":[{"id":"a"}`+second+`]}`), 2); (err == nil) != stored {
			t.Errorf("%q gives %v", second, err)
		}
	}
}

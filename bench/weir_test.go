package main

import (
	"fmt"
	"testing"
)

func TestAPulledReplyGivesItsBodiesAndReceipts(t *testing.T) {
	body := newSource(2, smallMessage).body
	reply := fmt.Appendf(nil, `{"messages":[{"id":"a","body":%s,"receipt":"r1"}, {"receipt": "r2", "body": %s}]}`, body(0), body(1))
	got := newTally(smallMessage, 0, 2, 1)
	if receipts := string(readPulled(reply, got, nil)); receipts != `"r1","r2",` {
		t.Errorf("the receipts are %s", receipts)
	}
	if err := got.verify(); err != nil {
		t.Error(err)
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

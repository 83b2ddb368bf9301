package main

import (
	"context"
	"fmt"

	"github.com/tidwall/gjson"
)

const receiptsOpening = `{"receipts":[`

// pulls is what differs between pulling from one of weir's groups and from a queue.
type pulls struct {
	list   string // The member of a reply that has the items.
	body   string // The member of an item that has what was published,
	within string // or the member of that, if this is not empty.
	result string // JSON that each is acked with, if it is not empty.
}

var (
	messagePulls = pulls{list: "messages", body: "body"}
	jobPulls     = pulls{list: "jobs", body: "payload", result: jobResult}
	writePulls   = pulls{list: "jobs", body: "payload", within: "body", result: `{"status":201}`}
)

// consume pulls and acks at the path of a group or queue until ctx ends.
func (p pulls) consume(ctx context.Context, w weirBroker, path string, window int, into *tally) error {
	puller := w.site.apiPoster(ctx) // The end of ctx must cut a long poll short, but no ack.
	var receipts []byte
	pull := pulling(path, window, func(reply []byte) error {
		receipts = p.read(reply, into, append(receipts[:0], receiptsOpening...))
		return nil
	})
	for ctx.Err() == nil {
		if err := puller.do(pull); err != nil {
			if ctx.Err() != nil {
				break
			}
			return err
		}
		if len(receipts) == len(receiptsOpening) {
			continue // The poll ran out.
		}
		if err := w.api.do(call{path: path + "/ack", body: p.ack(receipts)}); err != nil {
			return err
		}
	}
	return nil
}

func pulling(path string, most int, read func(reply []byte) error) call {
	return call{path: path + "/pull", body: fmt.Appendf(nil, `{"max":%d,"wait":"5s"}`, most), read: read}
}

// read tallies each item of a reply, and appends its receipt and a comma to a list.
func (p pulls) read(reply []byte, into *tally, receipts []byte) []byte {
	gjson.GetBytes(reply, p.list).ForEach(func(_, item gjson.Result) bool {
		item.ForEach(func(name, value gjson.Result) bool {
			switch name.Str {
			case p.body:
				if p.within != "" {
					value = value.Get(p.within)
				}
				into.add(reply[value.Index:][:len(value.Raw)])
			case "receipt":
				receipts = append(append(receipts, value.Raw...), ',')
			}
			return true
		})
		return true
	})
	return receipts
}

// ack completes the body of an ack, from receiptsOpening and a list such as read makes.
func (p pulls) ack(receipts []byte) []byte {
	body := closeList(receipts)
	if p.result == "" {
		return body
	}
	list := gjson.GetBytes(body, "receipts")
	body = append(body[:len(body)-1], `,"results":{`...)
	list.ForEach(func(_, receipt gjson.Result) bool {
		body = append(append(append(append(body, receipt.Raw...), ':'), p.result...), ',')
		return true
	})
	return append(body[:len(body)-1], `}}`...)
}

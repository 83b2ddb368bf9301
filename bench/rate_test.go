package main

import "testing"

func TestWeirIsSetAgainstThePeersBestRowForTheSameTask(t *testing.T) {
	at := func(name string, kind traffic, perSecond float64) result {
		return result{entrant{server{name: name}, setup{traffic: kind}}, []sample{{perSecond: perSecond}}}
	}
	results := []result{
		at(subject, traffic{Publishers: 16, Keyed: true}, 60),
		at(busPeer, traffic{Publishers: 16, Connections: 1}, 10),
		at(busPeer, traffic{Publishers: 16, Connections: 4, Coalesced: true}, 30),
		at(busPeer, traffic{Publishers: 256}, 90),
	}
	if got, _ := results[0].lead(results, func(s sample) float64 { return s.perSecond }); got != 2 {
		t.Errorf("got %v", got)
	}
}

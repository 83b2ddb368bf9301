package upstream

import (
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/weirproxy/weir/internal/config"
)

const (
	// A hashed key passes over a server that has spillAbove requests under way, and more than loadBound
	// times its share of them all.
	spillAbove = 8
	loadBound  = 1.25
)

// choose returns the server to try next, or nil, and whether there are others.
func (u *Upstream) choose(v *view, c *call) (s *server, others bool) {
	if only := &v.members[0]; len(v.members) == 1 && only.takes(c) {
		return only.server, false
	}
	var room [16]*member
	fit, usable := v.candidates(c, room[:0])
	switch method := v.config.Balance.Method; {
	case len(fit) == 0:
		return nil, false
	case len(fit) == 1:
		s = fit[0].server
	case c.pass.IsProbe(): // or a balancer could send every probe to the one server that is still failing
		s = fit[u.probes.Add(1)%uint64(len(fit))].server
	case method == config.IPHash && c.req.IP != "":
		s = byKey(fit, c.req.IP)
	case method == config.Hash && c.req.Affinity != "":
		s = byKey(withinBound(fit), c.req.Affinity)
	case method == config.RoundRobin:
		s = u.inTurn(fit)
	default:
		s = u.inTurn(leastBusy(fit))
	}
	return s, usable > 1
}

func (m *member) takes(c *call) bool {
	return !m.drained && m.checked() != unwell && !slices.Contains(c.tried, m.server)
}

// candidates appends the healthy servers that a call has not tried, or else the last resorts: those that
// are ejected or do not answer their checks. It also returns how many there are of both kinds.
func (v *view) candidates(c *call, fit []*member) (_ []*member, usable int) {
	healthy := false
	for i := range v.members {
		m := &v.members[i]
		if !m.takes(c) {
			continue
		}
		usable++
		well := m.checked() == passing && !m.passive.IsResting(c.pass.Target, c.now)
		if well && !healthy {
			fit, healthy = fit[:0], true
		}
		if well == healthy {
			fit = append(fit, m)
		}
	}
	return fit, usable
}

// inTurn is smooth weighted round robin: each server earns its weight, and the richest pays for all.
func (u *Upstream) inTurn(fit []*member) *server {
	if len(fit) == 1 {
		return fit[0].server
	}
	u.turns.Lock()
	defer u.turns.Unlock()
	best, total := fit[0], 0
	for _, m := range fit {
		m.credit += m.weight
		if m.credit > best.credit {
			best = m
		}
		total += m.weight
	}
	best.credit -= total
	return best.server
}

// startTurns forgets the credits that a view's servers have earned under other weights.
func (u *Upstream) startTurns(v *view) {
	u.turns.Lock()
	defer u.turns.Unlock()
	for _, m := range v.members {
		m.credit = 0
	}
}

// leastBusy keeps the servers that have the fewest requests under way for their weight.
func leastBusy(fit []*member) []*member {
	least, kept := math.Inf(1), fit[:0]
	for _, m := range fit {
		load := float64(m.active.Load()) / float64(m.weight)
		if load < least {
			least, kept = load, kept[:0]
		}
		if load == least {
			kept = append(kept, m)
		}
	}
	return kept
}

// withinBound keeps the servers that are not overloaded.
func withinBound(fit []*member) []*member {
	var load, weight float64
	for _, m := range fit {
		load, weight = load+float64(m.active.Load()), weight+float64(m.weight)
	}
	kept := fit[:0]
	for _, m := range fit {
		if float64(m.active.Load()) < max(spillAbove, loadBound*(load+1)*float64(m.weight)/weight) {
			kept = append(kept, m)
		}
	}
	if len(kept) == 0 { // the loads have risen meanwhile
		return fit
	}
	return kept
}

// byKey is rendezvous hashing: a key ranks the servers in an order of its own, which depends on nothing
// but their addresses and weights. So a server that comes or goes moves only the keys that rank it first.
func byKey(fit []*member, key string) *server {
	hash, best, highest := xxhash.Sum64String(key), fit[0], 0.0
	for _, m := range fit {
		draw := (float64(mix(hash^m.hash)>>12) + 0.5) / (1 << 52) // between 0 and 1
		if score := float64(m.weight) / -math.Log(draw); score > highest {
			best, highest = m, score
		}
	}
	return best.server
}

// mix is the finaliser of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

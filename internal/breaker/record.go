package breaker

import (
	"hash/maphash"
	"math"
	"slices"
	"time"
)

// A Target stands for what a request asks for.
type Target uint64

// Anything is the target of a failure that no request could have caused, such as a refused connection.
const Anything Target = 0

var seed = maphash.MakeSeed()

// TargetOf returns the target of the requests with this method and path.
func TargetOf(method, path string) Target {
	return Target(maphash.String(seed, method)^maphash.String(seed, path)) | 1
}

const (
	lately = time.Second
	// memory is for how long a success speaks for the backend against a target that keeps failing.
	memory      = time.Minute
	maxSuspects = 32
	// A target that has failed brokenAfter times in a row may be broken alone. If it then succeeds it
	// was only unreliable, and up to heldBack of its further failures count after all.
	brokenAfter = 3
	heldBack    = 16
	// A rate needs fewestOutcomes. Their weight halves each second, but not below keptOutcomes.
	fewestOutcomes = 20
	keptOutcomes   = 40
)

// A record is what a breaker knows of recent outcomes.
type record struct {
	run                 int // failures since the last success
	failures, successes float64
	agedAt, failedAt    time.Time

	last     Target    // the last to succeed,
	lastAt   time.Time // when it did,
	otherAt  time.Time // and when any other did
	suspects []*suspect
}

// A suspect is a target whose last outcome was a failure.
type suspect struct {
	target   Target
	streak   int
	held     int // failures that are left out of the rate
	failedAt time.Time
	provedAt time.Time // when another target last succeeded while this one kept failing
	gate     *gate
}

func (r *record) succeed(target Target, now time.Time) {
	r.age(now)
	if target != r.last {
		r.last, r.otherAt = target, r.lastAt
	}
	r.run, r.lastAt = 0, now
	r.successes++
	if len(r.suspects) == 0 {
		return
	}
	r.suspects = slices.DeleteFunc(r.suspects, func(s *suspect) bool {
		if s.target == target {
			r.failures += float64(min(s.held, heldBack))
		} else if s.streak >= brokenAfter {
			s.provedAt = now
		}
		return s.target == target || now.Sub(s.failedAt) > memory
	})
}

// fail reports whether the failure counts, which it does unless its target has proved to be broken alone.
func (r *record) fail(target Target, now time.Time) (counts bool) {
	r.age(now)
	r.failures++
	if target != Anything {
		s := r.suspect(target)
		s.streak, s.failedAt = s.streak+1, now
		if s.streak > brokenAfter && r.othersSucceed(target, now) {
			s.held++
			r.failures--
		}
		if now.Sub(s.provedAt) < memory {
			return false
		}
	}
	r.run, r.failedAt = r.run+1, now
	return true
}

func (r *record) age(now time.Time) {
	if elapsed := now.Sub(r.agedAt); elapsed >= lately/4 {
		if total := r.failures + r.successes; total > keptOutcomes {
			weight := max(math.Exp2(-elapsed.Seconds()), keptOutcomes/total)
			r.failures, r.successes = r.failures*weight, r.successes*weight
		}
		r.agedAt = now
	}
}

func (r *record) find(target Target) *suspect {
	for _, s := range r.suspects {
		if s.target == target {
			return s
		}
	}
	return nil
}

// suspect returns the target's entry. A new one displaces that with the shortest streak.
func (r *record) suspect(target Target) *suspect {
	s := r.find(target)
	if s == nil {
		s = &suspect{target: target}
		if len(r.suspects) == maxSuspects {
			least := slices.MinFunc(r.suspects, func(a, b *suspect) int { return a.streak - b.streak })
			r.suspects = slices.DeleteFunc(r.suspects, func(s *suspect) bool { return s == least })
		}
		r.suspects = append(r.suspects, s)
	}
	return s
}

func (r *record) othersSucceed(target Target, now time.Time) bool {
	return now.Sub(r.otherAt) < memory || r.last != target && now.Sub(r.lastAt) < memory
}

// failsAlone reports whether the whole run of failures is one target's, where others used to succeed.
func (r *record) failsAlone(target Target, now time.Time) bool {
	s := r.find(target)
	return s != nil && s.streak >= r.run && r.othersSucceed(target, now)
}

func (r *record) isRun(failures int, now time.Time) bool {
	return r.run >= failures && now.Sub(r.lastAt) >= lately
}

// exceeds reports whether the share of failures is above a rate by more than chance would put it.
func (r *record) exceeds(rate float64) bool {
	total := r.failures + r.successes
	return total >= fewestOutcomes && r.failures >= total*rate+math.Sqrt(total*rate*(1-rate))
}

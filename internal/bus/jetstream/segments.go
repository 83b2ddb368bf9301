package jetstream

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/weirproxy/weir/internal/stream"
)

// An audience is the numbers of some groups, as a word of a subject: in base 36, each after a hyphen. The
// letter before them says whether the records are for those groups to read, or have been carried forward by one.
type audience string

const nobody audience = "g"

func audienceOf(numbers ...int) audience {
	slices.Sort(numbers)
	word := []byte(nobody)
	for _, n := range numbers {
		word = strconv.AppendInt(append(word, '-'), int64(n), 36)
	}
	return audience(word)
}

func carriedBy(number int) audience { return "c" + audienceOf(number)[1:] }

func (a audience) isCarried() bool { return a[0] == 'c' }

func (a audience) members() (numbers []int) {
	for _, digits := range strings.Split(string(a), "-")[1:] {
		n, _ := strconv.ParseInt(digits, 36, 0) // as audienceOf has written it
		numbers = append(numbers, int(n))
	}
	return numbers
}

// A segment is a run of one audience's records, with a subject of its own so that it can be dropped from among
// others' records that are still needed.
type segment struct {
	subject  string
	audience audience
	members  []int
	// Its records lie after start, and none after end.
	start, end uint64
	size       int
}

const fullSegment = 1 << 20

// segments are those that have records.
type segments struct {
	bySubject map[string]*segment
	growing   map[audience]*segment
}

func parseSegment(subject string) *segment {
	word, digits, _ := strings.Cut(subject, ".")
	start, _ := strconv.ParseUint(digits, 36, 64) // as subjectFor has written it
	return &segment{subject: subject, audience: audience(word), members: audience(word).members(), start: start}
}

// segmentsOf returns the segments of a journal that has just been opened. It takes each to reach to the end,
// or to where the next but one of its audience starts: the last commit into it may have begun the next.
func segmentsOf(subjects []string, last uint64) segments {
	all := segments{map[string]*segment{}, map[audience]*segment{}}
	runs := map[audience][]*segment{}
	for _, subject := range subjects {
		s := parseSegment(subject)
		all.bySubject[subject] = s
		runs[s.audience] = append(runs[s.audience], s)
	}
	for _, run := range runs {
		slices.SortFunc(run, func(a, b *segment) int { return cmp.Compare(a.start, b.start) })
		for i, s := range run {
			s.end = last
			if i+2 < len(run) {
				s.end = run[i+2].start
			}
		}
	}
	return all
}

// subjectFor returns the subject for a record that is about to be appended after this one.
func (all segments) subjectFor(a audience, size int, last uint64) string {
	s := all.growing[a]
	if s == nil || s.size >= fullSegment && s.start < last {
		s = all.named(string(a) + "." + strconv.FormatUint(last, 36))
		all.growing[a] = s
	}
	s.size += size
	return s.subject
}

func (all segments) named(subject string) *segment {
	if all.bySubject[subject] == nil {
		all.bySubject[subject] = parseSegment(subject)
	}
	return all.bySubject[subject]
}

// note returns the segment of a record that has been appended.
func (all segments) note(r stream.Record) *segment {
	s := all.named(r.Subject)
	s.end = max(s.end, r.Seq)
	return s
}

func (all segments) forget(s *segment) {
	delete(all.bySubject, s.subject)
	if all.growing[s.audience] == s {
		delete(all.growing, s.audience)
	}
}

// filtersFor returns the subjects of the records that a group has to read after this one.
func (all segments) filtersFor(number int, after uint64) (filters []string) {
	seen := map[audience]bool{}
	for _, s := range all.bySubject {
		if !seen[s.audience] && s.end > after && !s.audience.isCarried() && slices.Contains(s.members, number) {
			seen[s.audience] = true
			filters = append(filters, string(s.audience)+".*")
		}
	}
	return filters
}

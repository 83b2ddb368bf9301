// Package ring places keys on servers exactly as twemproxy does with distribution ketama, hash
// fnv1a_64 and hash_tag "{}". Adding a server moves only the keys that it takes over.
package ring

import (
	"cmp"
	"crypto/md5"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"net"
	"slices"
	"strings"
)

// A Server is a member of a ring.
type Server struct {
	// Addr is host:port or unix:/path. A driver may take more forms.
	Addr string
	// Name stands for Addr in placing keys, so that a server can move and keep them. It is optional.
	Name string
	// Weight is the server's share of the keys. Zero means one.
	Weight int
}

// label returns the text that a server's points are made from.
func (s Server) label() string {
	if s.Name != "" {
		return s.Name
	}
	if path, ok := strings.CutPrefix(s.Addr, "unix:"); ok {
		return path + ":" // twemproxy appends a port that is not there
	}
	switch host, port, err := net.SplitHostPort(s.Addr); {
	case err != nil:
		return s.Addr
	case port == "11211": // as in libmemcached
		return host
	default:
		return host + ":" + port
	}
}

// A Ring maps keys to servers. It does not change, and is safe for concurrent use.
type Ring struct {
	points []point
}

type point struct {
	hash   uint32
	server int
}

// New returns the ring of some servers. Their order does not decide which of them holds a key.
func New(servers []Server) (*Ring, error) {
	if len(servers) == 0 {
		return nil, errors.New("a ring needs at least one server")
	}
	total, seen := 0, map[string]bool{}
	for _, s := range servers {
		switch {
		case s.Weight < 0:
			return nil, fmt.Errorf("%s has a negative weight", cmp.Or(s.Name, s.Addr))
		case seen[s.label()]:
			return nil, fmt.Errorf("%s is listed twice; give it a weight, or give each a name of its own", cmp.Or(s.Name, s.Addr))
		}
		total += max(s.Weight, 1)
		seen[s.label()] = true
	}
	r := new(Ring)
	for i, s := range servers {
		for n := range digests(max(s.Weight, 1), total, len(servers)) {
			digest := md5.Sum(fmt.Appendf(nil, "%s-%d", s.label(), n))
			for word := range slices.Chunk(digest[:], 4) {
				r.points = append(r.points, point{binary.LittleEndian.Uint32(word), i})
			}
		}
	}
	slices.SortStableFunc(r.points, func(a, b point) int { return cmp.Compare(a.hash, b.hash) })
	return r, nil
}

// digests returns how many times four points a server gets. It rounds as twemproxy's floats do, which
// gives each of 25 equal servers 39 and not 40.
func digests(weight, total, servers int) int {
	share := float32(weight) / float32(total)
	return int(float32(share*160) / 4 * float32(servers))
}

// Locate returns the index of the server that holds a key. Of a key such as "cart:{42}:items", only
// the text in the first braces counts.
func (r *Ring) Locate(key string) int {
	_, rest, _ := strings.Cut(key, "{")
	if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
		key = tag
	}
	hash := fnv.New64a()
	hash.Write([]byte(key))
	i, _ := slices.BinarySearchFunc(r.points, uint32(hash.Sum64()), func(p point, hash uint32) int { return cmp.Compare(p.hash, hash) })
	return r.points[i%len(r.points)].server
}

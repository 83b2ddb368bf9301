package redis

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weirproxy/weir/cache/internal/endpoint"
)

// An Address is the way to one shard: a server, a Sentinel group or a Cluster.
type Address struct {
	hosts          []string
	secure         bool
	db             int
	masterSet      string
	data, sentinel login
}

type login struct{ user, password string }

// ParseAddress reads one of
//
//	host:port
//	unix:/path[?db=N]
//	unix://[user]:password@/path[?db=N]
//	redis://[[user]:password@]host[:port][,host[:port]...][/db][?query]
//
// With rediss://, connections use TLS. The query may have db, addr (another host), and for Sentinel
// master_set, sentinel_username and sentinel_password. The errors quote nothing, since any part of a
// mistaken URL may be a part of its password.
func ParseAddress(text string) (Address, error) {
	if addr, ok := endpoint.HostPort(text, ""); ok {
		return Address{hosts: []string{addr}}, nil
	}
	// net/url takes no list of hosts, nor a password with / or # in it.
	parts := urlSyntax.FindStringSubmatch(text)
	if parts == nil {
		parts = socketSyntax.FindStringSubmatch(text)
	}
	if parts == nil {
		return Address{}, errors.New("not a Redis address; write one such as 10.0.0.1:6379, unix:/run/redis.sock or redis://:password@10.0.0.1:6379/0")
	}
	scheme := strings.ToLower(parts[1])
	credentials := parts[2]
	place := parts[3]
	db := parts[4]
	query, err := parseQuery(parts[5], db)
	if err != nil {
		return Address{}, err
	}
	a := Address{
		secure:    scheme == "rediss" || scheme == "valkeys",
		masterSet: query.Get("master_set"),
		sentinel:  login{query.Get("sentinel_username"), query.Get("sentinel_password")},
	}
	if a.data, err = parseLogin(credentials); err != nil {
		return Address{}, err
	}
	if a.db, err = strconv.Atoi(cmp.Or(query.Get("db"), "0")); err != nil || a.db < 0 {
		return Address{}, errors.New("the database is a number, as in redis://10.0.0.1:6379/2")
	}
	if a.masterSet == "" && (a.sentinel != login{} || query.Has("master_set")) {
		return Address{}, errors.New("a Sentinel's URL needs the master's name, as in ?master_set=mymaster")
	}
	if scheme != "unix" {
		err = a.addHosts(append(query["addr"], place))
		return a, err
	}
	a.hosts = []string{"unix:" + place}
	if query.Has("addr") {
		return a, errors.New("a Unix socket's address cannot have addr")
	}
	return a, nil
}

// Both yield the scheme, the login, the hosts or the path, the database and the query.
var (
	urlSyntax    = regexp.MustCompile(`^((?i)rediss?|valkeys?)://(?:([^?]*)@)?([^/?]*)(?:/([^?]*))?(?:\?(.*))?$`)
	socketSyntax = regexp.MustCompile(`^(unix):(?://(?:([^/?][^?]*)@)?)?(/[^?]+)()(?:\?(.*))?$`)
)

// parseQuery returns a URL's parameters, with the database of its path among them.
func parseQuery(text, db string) (url.Values, error) {
	query, err := url.ParseQuery(strings.ReplaceAll(text, "+", "%2B")) // passwords have no spaces, but often +
	if err != nil {
		return nil, errors.New("the query is malformed; write % as %25 and ; as %3B")
	}
	if db != "" {
		query.Add("db", db)
	}
	known := []string{"addr", "db", "master_set", "sentinel_password", "sentinel_username"}
	for key, values := range query {
		if !slices.Contains(known, key) {
			return nil, errors.New("the query may have only " + strings.Join(known, ", ") + "; in a password, write ? as %3F")
		}
		if key != "addr" && len(values) > 1 {
			return nil, errors.New(key + " is given twice")
		}
	}
	return query, nil
}

func parseLogin(text string) (login, error) {
	user, password, paired := strings.Cut(text, ":")
	if !paired { // as redis-cli reads it
		user, password = "", user
	}
	user, userErr := url.PathUnescape(user)
	password, passwordErr := url.PathUnescape(password)
	if userErr != nil || passwordErr != nil {
		return login{}, errors.New("in a user or password, write % as %25")
	}
	return login{user, password}, nil
}

func (a *Address) addHosts(lists []string) error {
	port := "6379"
	if a.masterSet != "" {
		port = "26379"
	}
	for host := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		addr, ok := endpoint.HostPort(strings.TrimSpace(host), port)
		if !ok {
			return errors.New("the URL needs hosts such as 10.0.0.1:6379, redis.internal or [::1]:6379, with commas between them")
		}
		a.hosts = append(a.hosts, addr)
	}
	slices.Sort(a.hosts)
	a.hosts = slices.Compact(a.hosts)
	return nil
}

// TLS reports whether the scheme asks for it.
func (a Address) TLS() bool { return a.secure }

// String returns the master's name for a Sentinel group, and otherwise the hosts. It holds no password.
func (a Address) String() string { return cmp.Or(a.masterSet, strings.Join(a.hosts, ",")) }

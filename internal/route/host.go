package route

import "strings"

func cutPort(host string) (name, port string) {
	if i := strings.LastIndexByte(host, ':'); i >= 0 && !strings.HasSuffix(host, "]") {
		return host[:i], host[i+1:]
	}
	return host, ""
}

// Hostname returns a Host field without its port or final dot.
func Hostname(host string) string {
	name, _ := cutPort(host)
	return strings.TrimSuffix(name, ".")
}

// ValidHost reports whether host is a name or an address, with or without a port.
func ValidHost(host string) bool {
	name, port := cutPort(host)
	punctuation := "-._~"
	if len(name) > 2 && name[0] == '[' && name[len(name)-1] == ']' {
		name, punctuation = name[1:len(name)-1], ":."
	}
	for _, c := range []byte(name) {
		if !isDigit(c) && (c|0x20 < 'a' || c|0x20 > 'z') && strings.IndexByte(punctuation, c) < 0 {
			return false
		}
	}
	for _, c := range []byte(port) {
		if !isDigit(c) {
			return false
		}
	}
	return name != "" && len(name) <= 255 && len(port) <= 5
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

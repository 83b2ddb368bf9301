package main

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
)

const listLength = 100_000

// secret signs this run's tokens, and opens weir's API.
var secret = rand.Text() + rand.Text()

func (site) Secret() string { return secret }

func (s site) writeLists() error {
	switch s.Guard {
	case checks:
		list := lines(listLength, func(i int) string { return deniedAddress(i).String() })
		return errors.Join(s.write("addresses", list), s.write("addresses.geo", strings.ReplaceAll(list, "\n", " 1;\n")))
	case agents:
		return s.write("agents", lines(listLength, deniedAgent))
	}
	return nil
}

// deniedAddress spreads the list over 127.0.0.0/8. No two entries merge, and
// a search for the client's address cannot stop at its first byte.
func deniedAddress(i int) net.IP {
	n := i * 166
	return net.IPv4(127, byte(n>>16), byte(n>>8), byte(n))
}

func deniedAgent(i int) string {
	return fmt.Sprintf("%.5xbot", sha256.Sum256([]byte(strconv.Itoa(i))))
}

// browser and bearer differ for each id, so that remembering one verdict is not enough.
func browser(id int) http.Header {
	const format = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0.%d.0 Safari/537.36"
	return http.Header{"User-Agent": {fmt.Sprintf(format, id)}}
}

func bearer(id int, key string) http.Header {
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"alg":"HS256","typ":"JWT"}`)) + "." +
		encode(fmt.Appendf(nil, `{"sub":"user-%d","aud":"bench","exp":4102444800}`, id))
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(signed))
	return http.Header{"Authorization": {"Bearer " + signed + "." + encode(mac.Sum(nil))}}
}

// lines has a line for each number from 1 to n.
func lines(n int, line func(int) string) string {
	var b strings.Builder
	for i := 1; i <= n; i++ {
		b.WriteString(line(i) + "\n")
	}
	return b.String()
}

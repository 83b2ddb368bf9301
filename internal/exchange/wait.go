package exchange

import "time"

// Await waits for a value on c, or its closing. It returns ErrClientGone if the client, which may be
// nil, leaves first.
func Await[T any](client Client, c <-chan T) (value T, err error) {
	for tick := time.Tick(500 * time.Millisecond); ; {
		select {
		case value = <-c:
			return value, nil
		case <-tick:
			if client != nil && client.Gone() {
				return value, ErrClientGone
			}
		}
	}
}

// Pause is Await for a request that has yet to meet the cache, which must know how late it is.
func Pause[T any](req *Request, c <-chan T) error {
	_, err := Await(req.Client, c)
	req.Waited = time.Since(req.Start)
	return err
}

package client

// UpstreamStatus describes an upstream.
type UpstreamStatus struct {
	Name     string         `json:"name"`
	Requests uint64         `json:"requests"`
	Errors   uint64         `json:"errors"` // no answer, or a 5xx status
	Servers  []ServerStatus `json:"servers"`
}

// ServerStatus counts the connections to one server.
type ServerStatus struct {
	URL    string `json:"url"`
	Active int    `json:"active"`
	Idle   int    `json:"idle"`
}

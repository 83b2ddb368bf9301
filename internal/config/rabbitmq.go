package config

// RabbitMQ is a broker that topics and groups travel through. In the file it may be its URL alone.
type RabbitMQ struct {
	URL Secret `yaml:"url"`
}

// UnmarshalText reads the short form.
func (q *RabbitMQ) UnmarshalText(text []byte) error { return q.URL.UnmarshalText(text) }

func (c *Config) checkRabbitMQ(*report) {}

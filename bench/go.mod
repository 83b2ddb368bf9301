module github.com/weirproxy/weir/bench

go 1.26.8

require (
	github.com/rabbitmq/amqp091-go v1.17.0
	github.com/tidwall/gjson v1.22.1
	github.com/valyala/fasthttp v1.80.0
	golang.org/x/sync v0.25.0
	golang.org/x/sys v0.50.0
)

require (
	github.com/klauspost/compress v1.20.4 // indirect
	github.com/molecule-man/go-brrr v1.3.1 // indirect
	github.com/tidwall/match v1.2.2 // indirect
	github.com/tidwall/pretty v1.3.2 // indirect
	github.com/valyala/bytebufferpool v1.0.0 // indirect
)

listen: 127.0.0.1:8080
api: {listen: 127.0.0.1:8081}
data: ./weir-data

# Each service is sent no more at once than it can bear. While one fails, its breaker rests it.
upstreams:
  item: {servers: ["http://127.0.0.1:9001"], pool: {max: 8}, breaker: {max_cooldown: 2s}}
  price: {servers: ["http://127.0.0.1:9002"], pool: {max: 8}, breaker: {max_cooldown: 2s}}
  stock: {servers: ["http://127.0.0.1:9003"], pool: {max: 8}, breaker: {max_cooldown: 2s}}
  orders: {servers: ["http://127.0.0.1:9004"], pool: {max: 8}, breaker: {max_cooldown: 2s}}

routes:
  # Reads are cached, with one fetch however many visitors wait for it. When a service
  # fails, its last good copy answers, and if there is none, the fallback.
  item:
    match: GET /item/{sku}
    upstream: item
    cache: {ttl: 5m, stale_while_revalidate: 1m, tags: ["sku:{sku}"]}
    fallback: {json: {name: null}}
  price:
    match: GET /price/{sku}
    upstream: price
    cache: {ttl: 5m, tags: ["sku:{sku}", "price:{sku}"]}
    fallback: {json: {price: null}}
  stock:
    match: GET /stock/{sku}
    upstream: stock
    cache: {ttl: 2s, tags: ["sku:{sku}"]}
    fallback: {json: {left: null}}

  # One call gives the whole product page.
  page:
    match: GET /page/{sku}
    merge:
      timeout: 1s
      parts: {item: "/item/{sku}", price: "/price/{sku}", stock: "/stock/{sku}"}

  # An order gets 202 once it is on disk...
  order: {match: POST /orders, queue: orders}

# ...and reaches the service at a pace that it can bear.
queues:
  orders: {push: {upstream: orders}, rate: 35/s}

# A price can be cached for minutes, since the event of its change purges it.
groups:
  fresh: {topics: [price.changed], purge: ["price:{body.sku}"]}

groups:
  south: {topics: [transfer.sent], qos: 2, lease: 1s, retry: {attempts: 100}}

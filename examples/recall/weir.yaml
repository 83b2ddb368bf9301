queues:
  recalls: {timeout: 1h, concurrency: 1}

groups:
  points: {topics: [order.paid], qos: 2}

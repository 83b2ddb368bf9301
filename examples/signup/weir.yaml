routes:
  signup: {match: POST /signups, publish: user.registered}
groups:
  mail: {topics: [user.registered]}
  recommendations: {topics: [user.registered]}
  sms:
    topics: [user.registered]
    where: body.phone != nil
    concurrency: 2 # all that the gateway allows, however many copies of the program run

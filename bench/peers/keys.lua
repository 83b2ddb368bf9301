-- For wrk: cycles through the requests in a file, then prints the totals as one line of JSON.
local requests, i = {}, 0

function init(args)
  for text in io.open(args[1]):read("*a"):gmatch(".-\r\n\r\n") do requests[#requests + 1] = text end
end

function request()
  i = i % #requests + 1
  return requests[i]
end

function done(summary, latency)
  local e = summary.errors
  print(string.format('totals: {"requests":%d,"elapsed":%d,"p99":%d,"badStatuses":%d,"socketErrors":%d}',
    summary.requests, summary.duration * 1000, latency:percentile(99) * 1000,
    e.status, e.connect + e.read + e.write + e.timeout))
end

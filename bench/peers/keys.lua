-- For wrk: cycles through the URLs, then prints the totals as one line of JSON.
local requests, i = {}, 0

function init(args)
  for id = 1, tonumber(args[1]) do requests[id] = wrk.format("GET", wrk.path .. "?id=" .. id) end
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

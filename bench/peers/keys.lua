-- For wrk: cycles through the requests in a file, then prints the totals as one line of JSON.
-- Given a number of keys, it draws the first request's id from those. Given an id too, it counts on from that.
local requests, i = {}, 0
local keys, next_id, before, after

function init(args)
  for text in io.open(args[1]):read("*a"):gmatch(".-\r\n\r\n") do requests[#requests + 1] = text end
  keys, next_id = tonumber(args[2]), tonumber(args[3])
  before, after = requests[1]:match("^(.-id=)%d+(.*)$")
  math.randomseed(os.time())
end

function request()
  if next_id > 0 then
    next_id = keys > 0 and next_id % keys + 1 or next_id + 1
    return string.format("%s%d%s", before, next_id, after)
  elseif keys > 0 then
    return before .. math.random(keys) .. after
  end
  i = i % #requests + 1
  return requests[i]
end

function done(summary, latency)
  local e = summary.errors
  print(string.format('totals: {"requests":%d,"elapsed":%d,"p99":%d,"badStatuses":%d,"socketErrors":%d}',
    summary.requests, summary.duration * 1000, latency:percentile(99) * 1000,
    e.status, e.connect + e.read + e.write + e.timeout))
end

-- Posts the reviews in a file in turn, each time with a new name and uid, and counts the answers that are not as expected.
local reviews, sent, expected = {}, 0, nil
local threads = {}
wrong = 0

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  expected = '"allowed":' .. args[2]
  for line in io.lines(args[1]) do
    local parts = {}
    for part in (line .. "@SERIAL@"):gmatch("(.-)@SERIAL@") do table.insert(parts, part) end
    table.insert(reviews, parts)
  end
end

function request()
  sent = sent + 1
  local body = table.concat(reviews[sent % #reviews + 1], string.format("%08d", sent))
  return wrk.format("POST", nil, { ["Content-Type"] = "application/json" }, body)
end

function response(status, _, body)
  if status ~= 200 or not body:find(expected, 1, true) then wrong = wrong + 1 end
end

function done(summary)
  local errors = summary.errors
  local failed = threads[1]:get("wrong") + errors.connect + errors.read + errors.write + errors.timeout
  print(string.format('{"rate": %f, "failed": %d}', summary.requests / summary.duration * 1e6, failed))
end

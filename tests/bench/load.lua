-- For wrk: goes round as many URLs as its argument says, and ends its report with a line of JSON.
local requests, turn = {}, 0

function init(arguments)
    for number = 1, tonumber(arguments[1]) do
        requests[number] = wrk.format("GET", "/gauges?unit=" .. number)
    end
end

function request()
    turn = turn % #requests + 1
    return requests[turn]
end

function done(summary, latency)
    local errors = 0
    for _, count in pairs(summary.errors) do
        errors = errors + count
    end
    print(string.format('{"rate": %f, "p50_ms": %f, "p99_ms": %f, "errors": %d}',
        summary.requests / summary.duration * 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3, errors))
end

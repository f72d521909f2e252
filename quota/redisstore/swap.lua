-- Writes records if the caller's guess at them, and at the time, was right.
--
-- KEYS: for each record, its key and the key of its turn.
-- ARGV: the earliest and latest time allowed, the caller's ticket (all Unix
--   microseconds) and the milliseconds for which to claim the turn if the guess
--   was wrong. Then for each record: whether it should exist, the data that it
--   should have, the milliseconds to keep new data (0: no write), the new data.
-- Reply: the outcome, the time and, unless the outcome is done, each record.
local done, outdated, behind = 0, 1, 2

local clock = redis.call('TIME')
local now = clock[1] * 1000000 + clock[2]
local ticket, claim = ARGV[3], ARGV[4]
local right = tonumber(ARGV[1]) <= now and now <= tonumber(ARGV[2])
local count, reply, turns = #KEYS / 2, {outdated, now}, {}
local writes, someoneFirst = false, false

for i = 1, count do
  local data = redis.pcall('GET', KEYS[2*i-1])
  if type(data) == 'table' then
    if not string.find(data.err, 'WRONGTYPE') then
      return redis.error_reply(data.err .. ': ' .. KEYS[2*i-1])
    end
    data = 'WRONGTYPE' -- It is a damaged record, not an outage.
  end
  reply[i+2] = data
  right = right and data == (ARGV[4*i+1] == '1' and ARGV[4*i+2])
  writes = writes or ARGV[4*i+3] ~= '0'
  turns[i] = redis.call('GET', KEYS[2*i])
  someoneFirst = someoneFirst or (turns[i] and tonumber(turns[i]) < tonumber(ticket))
end

if right and not (writes and someoneFirst) then
  for i = 1, count do
    if ARGV[4*i+3] ~= '0' then
      redis.call('SET', KEYS[2*i-1], ARGV[4*i+4], 'PX', ARGV[4*i+3])
    end
    if turns[i] == ticket then
      redis.call('DEL', KEYS[2*i])
    end
  end
  return {done, now}
end

if someoneFirst then
  reply[1] = behind
elseif claim ~= '0' then
  for i = 1, count do
    redis.call('SET', KEYS[2*i], ticket, 'PX', claim)
  end
end
return reply

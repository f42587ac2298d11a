package redis

import "github.com/redis/go-redis/v9"

// script is some Lua, and the hash by which a server remembers it.
type script struct{ source, hash string }

func newScript(source string) script {
	return script{source: source, hash: redis.NewScript(source).Hash()}
}

// Each script works on one shard. KEYS[1] is the shard's fences, KEYS[2] is its index, and any further keys are live
// keys. live.go says what the scripts guarantee.

// checkIndex starts a script. An index always has the empty field, so its loss shows, and voids the fences.
const checkIndex = `
local fences, index = KEYS[1], KEYS[2]
local has_index = redis.call('HEXISTS', index, '') == 1
if not has_index and redis.call('EXISTS', fences) == 1 then
	redis.call('UNLINK', fences)
end

local function raise_fence(task, version)
	redis.call('SETRANGE', fences, task * #version, version)
	if not has_index then
		redis.call('HSET', index, '', '')
		has_index = true
	end
end
`

// recognizeValues tells a live value from an application's own, and from a copy of a window's result. A running
// aggregate has neither a window nor a pane.
const recognizeValues = `
local function holds_live_value(key)
	local value = redis.pcall('GET', key)
	if type(value) ~= 'string' then
		return false
	end
	local head, tail = string.match(value, '^({.*)"_id":"%x+","_timestamp":"[^"]+"(.*)$')
	if tail == '}' then
		return not string.find(head, '"window":{"start":"[^"]+","end":"[^"]+"},$')
	end
	return tail == ',"_pane":{"index":0,"timing":"early","replaces":[]}}'
end
`

// writeScript works in bulk where it can, since a call from a script costs more than a key does.
var writeScript = newScript(checkIndex + recognizeValues + `
local task, tasks, previous, version, mark = tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[3], ARGV[4], ARGV[5]
local adopts, keeps_newer = ARGV[6] == '1', ARGV[7] == '1'
local stored = redis.call('GETRANGE', fences, task * #version, (task + 1) * #version - 1)
if stored < previous or stored > version then
	return {'refused', stored}
end
raise_fence(task, version)

local function time_in(value)
	return type(value) == 'string' and string.match(value, '^{.*"_id":"%x+","_timestamp":"([%d:T%-]+)') or ''
end

local foreign = false
local function may_write(key, value, listed)
	if listed then
		local owner = tonumber(string.match(listed, '^%d+'))
		if owner == task or owner >= tasks then
			return true
		end
		return value ~= '' and (not keeps_newer or time_in(redis.pcall('GET', key)) <= time_in(value))
	end
	if redis.call('EXISTS', key) == 0 then
		return value ~= ''
	end
	if adopts and holds_live_value(key) then
		return true
	end
	if value ~= '' then
		foreign = key
	end
	return false
end

local marks = redis.call('HMGET', index, unpack(KEYS, 3))
local sets, set_count, listings, removals = {}, 0, {}, {}
for i = 1, #marks do
	local key, value, listed = KEYS[i + 2], ARGV[i + 7], marks[i]
	if listed == mark or may_write(key, value, listed) then
		if value == '' then
			removals[#removals + 1] = key
		else
			sets[set_count + 1] = key
			sets[set_count + 2] = value
			set_count = set_count + 2
			if listed ~= mark then
				listings[#listings + 1] = key
				listings[#listings + 1] = mark
			end
		end
	end
end

if #listings > 0 then
	redis.call('HSET', index, unpack(listings))
end
if set_count > 0 then
	redis.call('MSET', unpack(sets))
end
if #removals > 0 then
	redis.call('UNLINK', unpack(removals))
	redis.call('HDEL', index, unpack(removals))
end
if foreign then
	return {'foreign', foreign}
end
return 0
`)

// inspectScript cuts off the fences of tasks that the group no longer has, so that their last owners are refused.
var inspectScript = newScript(checkIndex + `
local cursor, count, tasks = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local stored = redis.call('GET', fences) or ''
local function has_claim(task, version)
	return string.sub(stored, task * #version + 1, (task + 1) * #version) >= version
end

if ARGV[5] ~= '' and has_claim(tonumber(ARGV[4]), ARGV[5]) then
	redis.call('HSET', index, '', 'complete')
end
if #ARGV > 5 and #stored > tasks * #ARGV[7] then
	redis.call('SET', fences, string.sub(stored, 1, tasks * #ARGV[7]))
end
for i = 6, #ARGV, 2 do
	local task, version = tonumber(ARGV[i]), ARGV[i + 1]
	if not has_claim(task, version) then
		raise_fence(task, version)
	end
end

if count == 0 then
	return {stored, '0', ''}
end
local page = redis.call('HSCAN', index, cursor, 'COUNT', count)
local reply = {stored, tostring(page[1]), redis.call('HMGET', index, '')[1] or ''}
for i = 1, #page[2] do
	reply[i + 3] = page[2][i]
end
return reply
`)

// eraseScript uses only commands that a full Redis takes.
var eraseScript = newScript(`
if #KEYS > 2 then
	redis.call('UNLINK', unpack(KEYS, 3))
	redis.call('HDEL', KEYS[2], unpack(KEYS, 3))
end
redis.call('UNLINK', KEYS[1])
return redis.call('HDEL', KEYS[2], '')
`)

// straysScript also uses only commands that a full Redis takes.
var straysScript = newScript(recognizeValues + `
local marks = redis.call('HMGET', KEYS[2], unpack(KEYS, 3))
local strays = {}
for i = 1, #marks do
	if not marks[i] and holds_live_value(KEYS[i + 2]) then
		strays[#strays + 1] = KEYS[i + 2]
	end
end
if #strays > 0 then
	redis.call('UNLINK', KEYS[1], unpack(strays))
end
return 0
`)

// unregisterScript has a sorted set for its only key.
var unregisterScript = newScript(`
if tonumber(redis.call('ZSCORE', KEYS[1], ARGV[1]) or '-1') == tonumber(ARGV[2]) then
	redis.call('ZREM', KEYS[1], ARGV[1])
end
return 0
`)

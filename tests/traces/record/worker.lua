-- A worker for record.py on Lua's incremental collector, which lets the heap double between cycles.
local function object() return { string.rep("x", 820 + math.random(100)) } end

local kept, held = {}, {}
for keep, hold, churn in io.stdin:lines("n", "n", "n") do
  for _ = 1, churn do object() end
  for _ = 1, keep do kept[#kept + 1] = object() end
  while #held < hold do held[#held + 1] = object() end
  while #held > hold do held[#held] = nil end
end

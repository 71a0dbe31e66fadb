# A worker for record.py on Ruby's generational collector.
objects = ->(count) { Array.new(count) { "x" * (900 + rand(100)) } }

kept = []
held = []
$stdin.each_line do |line|
  keep, hold, churn = line.split.map(&:to_i)
  objects.call(churn)
  kept.concat(objects.call(keep))
  held.concat(objects.call(hold - held.size)) if held.size < hold
  held.shift(held.size - hold)
end

// A worker for record.py on V8. Garbage lives for a few seconds, so that some of it is promoted.
const objects = (count) => Array.from({ length: count }, () => new Array(120).fill(Math.random()));

const kept = [];
const recent = [];
let held = [];
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const [keep, hold, churn] = line.split(" ").map(Number);
  if (recent.push(objects(churn)) > 5) recent.shift();
  kept.push(objects(keep));
  if (held.length < hold) held = held.concat(objects(hold - held.length));
  held.length = hold;
});

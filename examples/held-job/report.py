"""A batch job that reads 100 MiB into memory before it writes anything."""

import time

print("reading")
batches = []
for _ in range(100):
    batches.append(b"x" * 2**20)
    time.sleep(0.02)
print(f"report done: {len(batches)} batches")

"""Checking the output of the test worker's `count` step."""

import collections


def miscounted(text):
    """What is wrong with the lines of workers that have all stopped: gaps, repeats, torn lines."""
    numbers, ends, faults = collections.defaultdict(list), {}, []
    for line in text.splitlines():
        match line.rstrip(".").split():
            case [pid, "end", last] if pid not in ends:
                ends[pid] = int(last)
            case [pid, number] if pid.isdigit() and number.isdigit():
                numbers[pid].append(int(number))
            case _:
                faults.append(f"the line {line!r}")
    for pid in numbers.keys() | ends.keys():
        if numbers[pid] != list(range(1, ends.get(pid, -1) + 1)):
            faults.append(f"{pid} wrote {ends.get(pid)} lines, and {len(numbers[pid])} arrived")
    return faults if text else ["there is no output"]

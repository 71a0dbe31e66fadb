// The test worker's command line: a list of steps, some of which take a [ block ] of steps.
#pragma once

#include <span>
#include <string_view>

#include "tests/worker/worker.h"

namespace worker {

struct Call {
  Words operands;
  Words block;
};

struct Step {
  // The name, then a word for each operand. A last "[]" is a block, and "..." is all the rest.
  std::string_view usage;
  void (*run)(const Call& call);
};

std::span<const Step> steps();

// Runs the steps in turn, until a stop is asked for.
void run(Words words);
// A process's whole life: the steps, idling until a stop, the on-stop block, and exit 0.
[[noreturn]] void live(Words words);

void start_thread(Words block);
void run_on_stop(Words block);
int start_child(Words block);
void be_master(std::size_t workers, Words block);

}  // namespace worker

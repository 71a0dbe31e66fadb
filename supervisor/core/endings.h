// How a worker ends: the kernel's kill, the exit of its first process, and that of its last.
#pragma once

#include "supervisor/core/events.h"
#include "supervisor/core/turn.h"

namespace coppice::core {

// The kernel has killed it for memory, or Coppice is to.
void out_of_memory(const Turn& turn, Worker& worker, std::optional<Bytes> peak);

void handle(const Turn& turn, Worker& worker, const OomKilled& event);
void handle(const Turn& turn, Worker& worker, const Exited& event);
void handle(const Turn& turn, Worker& worker, const Emptied& event);
void handle(const Turn& turn, Worker& worker, const Disowned& event);

}  // namespace coppice::core

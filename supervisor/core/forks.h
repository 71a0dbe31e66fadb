// A master's workers. Coppice never starts one: it observes, signals, and waits for a successor.
#pragma once

#include "supervisor/core/events.h"
#include "supervisor/core/turn.h"

namespace coppice::core {

void settle_forks(const Turn& turn, Pool& pool);
void on_fork_oom(const Turn& turn, Worker& worker, const std::string& why);
// Just before its record is removed.
void on_fork_gone(const Turn& turn, Worker& worker);

void handle(const Turn& turn, Worker& master, const ForkFound& event);

}  // namespace coppice::core

// Keeping a pool's own slots filled: order, restart policy, back-off and holds.
#pragma once

#include "supervisor/core/events.h"
#include "supervisor/core/turn.h"

namespace coppice::core {

void resize(const Turn& turn, Pool& pool, int size, Slot::State new_slots);
// Forgets its past, whatever kept it down.
void reopen(const Turn& turn, Pool& pool, Slot& slot);
void empty_slot(const Turn& turn, Pool& pool, Slot& slot);
void settle_slots(const Turn& turn, Pool& pool);

void on_ready(const Turn& turn, Worker& worker);
void record_exit(const Turn& turn, Worker& worker);
// It has ended or failed unasked. `why` continues a sentence that starts with its name.
void on_loss(const Turn& turn, Worker& worker, const std::string& why);
void on_oom(const Turn& turn, Worker& worker, const std::string& why);
void hold(const Turn& turn, Worker& worker, Slot& slot, const std::string& why);

void handle(const Turn& turn, const ShutdownAsked& event);

}  // namespace coppice::core

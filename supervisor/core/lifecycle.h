// One worker's way through its phases.
#pragma once

#include "supervisor/core/events.h"
#include "supervisor/core/turn.h"

namespace coppice::core {

Worker& add_worker(const Turn& turn, Pool& pool, Slot& slot, Role role, PolicySerial policy);
void enter(const Turn& turn, Worker& worker, Phase phase, Instant deadline);
// Asks it to leave now. Does nothing to one that is leaving already.
void retire(const Turn& turn, Worker& worker);
// The same, but at an idle moment where its master's profile calls for one.
void retire_gently(const Turn& turn, Worker& worker);
// Signals it as this phase calls for.
void drain(const Turn& turn, Worker& worker, Phase phase, Instant deadline);
void kill_tree(const Turn& turn, Worker& worker);

void on_deadline(const Turn& turn, Worker& worker);
void resume(const Turn& turn, Worker& worker, bool seen_running);

void handle(const Turn& turn, Worker& worker, const Spawned& event);
void handle(const Turn& turn, Worker& worker, const Launched& event);
void handle(const Turn& turn, Worker& worker, const LaunchFailed& event);
void handle(const Turn& turn, Worker& worker, const BecameReady& event);
void handle(const Turn& turn, Worker& worker, const AskedForTime& event);
void handle(const Turn& turn, Worker& worker, const SetStatus& event);
void handle(const Turn& turn, Worker& worker, const Succeeded& event);
void handle(const Turn& turn, Worker& worker, const Signalled& event);

}  // namespace coppice::core

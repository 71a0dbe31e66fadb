// Each record's fields under their stored names, listed once for the writer and the reader.
// A field may be added: an older snapshot leaves it at its default. None may change its meaning.
#pragma once

#include <concepts>

#include "supervisor/wire/snapshot.h"
#include "supervisor/wire/snapshot_records.h"

namespace coppice::wire {

template <class T, class Record>
concept Is = std::derived_from<std::remove_const_t<T>, Record>;

void each_field(Is<ProcessId> auto& id, auto& field) {
  field("pid", id.pid);
  field("started", id.started);
}

void each_field(Is<Exit> auto& exit, auto& field) {
  field("kind", exit.kind);
  field("code", exit.code);
}

void each_field(Is<core::Cause> auto& cause, auto& field) {
  field("reason", cause.reason.name);
  field("message", cause.message);
}

void each_field(Is<core::Listener> auto& listener, auto& field) {
  field("inode", listener.inode);
  field("port", listener.port);
  field("index", listener.index);
  field("from_start", listener.from_start);
}

void each_field(Is<core::Loading> auto& loading, auto& field) {
  field("deadline", loading.deadline);
  field("by_sign", loading.by_sign);
}

void each_field(Is<core::HelperRecycle> auto& recycle, auto& field) {
  field("cause", recycle.cause);
  field("deadline", recycle.deadline);
  field("killed", recycle.killed);
}

void each_field(Is<core::Helper> auto& helper, auto& field) {
  field("name", helper.name);
  field("kind", helper.kind);
  field("signal", helper.signal);
  field("process", helper.process);
  field("born", helper.born);
  field("fresh_size", helper.fresh_size);
  field("history", helper.packed_history);
  field("requested", helper.requested);
  field("recycle", helper.recycle);
  field("least_life", helper.least_life);
  field("failure", helper.failure);
}

void each_field(Is<core::WorkerRecord> auto& worker, auto& field) {
  field("pool", worker.pool_name);
  field("role", worker.role);
  field("slot", worker.slot);
  field("master", worker.master);
  field("policy", worker.policy);
  field("process", worker.process);
  field("born", worker.born);
  field("ready", worker.ready);
  field("exit", worker.exit);
  field("order", worker.requested);
  field("memory_max", worker.memory_max);
  field("status_text", worker.status_text);
  field("exclusive", worker.exclusive);
  field("loading", worker.loading);
  field("helpers", worker.helpers);
  field("listeners", worker.listeners);
}

void each_field(Is<StoredPhase> auto& phase, auto& field) {
  field("phase", phase.name);
  field("deadline", phase.deadline);
  field("running", phase.running);
  field("signalled", phase.signalled);
  field("oom", phase.oom);
  field("dump", phase.dump);
  field("drain", phase.drain);
  field("recycle", phase.recycle);
}

void each_field(Is<StoredWorker> auto& stored, auto& field) {
  each_field(stored.worker, field);
  each_field(stored.phase, field);
}

void each_field(Is<core::SlotRecord> auto& slot, auto& field) {
  field("index", slot.index);
  field("state", slot.state);
  field("until", slot.until);
  field("next_backoff", slot.next_backoff);
  field("failures", slot.failures);
  field("short_lives", slot.short_lives);
  field("recycling", slot.recycling);
  field("reason", slot.reason);
  field("last_exit", slot.last_exit);
}

void each_field(Is<StoredSlot> auto& stored, auto& field) {
  each_field(stored.slot, field);
  field("forked", stored.forked);
  field("newest_at_recycle", stored.newest_at_recycle);
  field("surged", stored.surged);
  field("extra", stored.extra);
  field("master", stored.master);
}

void each_field(Is<core::Futility> auto& futility, auto& field) {
  field("until", futility.until);
  field("backoff", futility.backoff);
  field("fresh_size", futility.fresh_size);
  field("leak_proven", futility.leak_proven);
}

void each_field(Is<core::Canary> auto& canary, auto& field) {
  field("newest_before", canary.newest_before);
  field("of_forks", canary.of_forks);
  field("until", canary.until);
}

void each_field(Is<Plateau> auto& plateau, auto& field) {
  field("worker", plateau.worker);
  field("first", plateau.first);
  field("floor", plateau.floor);
  field("peak", plateau.peak);
  field("age", plateau.age);
  field("grew", plateau.grew);
}

void each_field(Is<Experience> auto& experience, auto& field) {
  field("release", experience.release);
  field("first_worker", experience.first_worker);
  field("warmed", experience.warmed);
  field("plateaus", experience.plateaus);
  field("growth", experience.growth);
  field("proven_up_to", experience.proven_up_to);
  field("suspected_after", experience.suspected_after);
  field("on_trial", experience.on_trial);
}

void each_field(Is<core::ServiceRecord> auto& service, auto& field) {
  field("last", service.last);
  field("next_command", service.next_command);
  field("pause", service.pause);
}

void each_field(Is<core::PoolRecord> auto& pool, auto& field) {
  field("policy", pool.policy);
  field("fallback", pool.fallback);
  field("roll_halted", pool.roll_halted);
  field("canary", pool.canary);
  field("gap_ends", pool.gap_ends);
  field("successor_missed", pool.successor_missed);
  field("size", pool.size);
  field("cleared", pool.dependencies_met);
  field("memory_max", pool.memory_max);
  field("futility", pool.futility);
  field("experience", pool.experience);
  field("service", pool.service);
  field("recycles", pool.recycles);
  field("forced_recycles", pool.forced_recycles);
  field("crashes", pool.crashes);
  field("ooms", pool.ooms);
}

void each_field(Is<core::SupervisorRecord> auto& supervisor, auto& field) {
  field("newest_worker", supervisor.newest_worker);
  field("policy", supervisor.policy);
  field("shutting_down", supervisor.shutting_down);
  field("exit_status", supervisor.exit_status);
}

void each_field(Is<Host> auto& host, auto& field) {
  field("memory", host.memory);
  field("cores", host.cores);
  field("default_socket", host.default_socket);
  field("default_state_dir", host.default_state_dir);
}

void each_field(Is<PolicySources> auto& sources, auto& field) {
  field("path", sources.path);
  field("command", sources.command);
  field("settings", sources.settings);
  field("host", sources.host);
  field("files", sources.files);
  field("folders", sources.folders);
}

void each_field(Is<HeldDescriptor> auto& held, auto& field) {
  field("number", held.number);
  field("inode", held.inode);
}

// The policies and descriptors are records of their own.
void each_field(Is<DaemonRecord> auto& daemon_record, auto& field) {
  field("boot_id", daemon_record.boot_id);
  field("keeper", daemon_record.keeper);
  field("instance", daemon_record.instance);
  field("cgroups", daemon_record.cgroups);
  field("reload_tries_left", daemon_record.reload_tries_left);
}

}  // namespace coppice::wire

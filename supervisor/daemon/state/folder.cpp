#include "supervisor/daemon/state/folder.h"

#include <fcntl.h>

#include "supervisor/daemon/state/files.h"

namespace coppice::daemon {
namespace {

constexpr Duration folder_check_interval = 2s;

}  // namespace

StateFolder::StateFolder(Deps deps, std::string path, Callback on_loss)
    : deps_{deps}, path_{std::move(path)}, on_loss_{std::move(on_loss)} {}

// The path is followed afresh, since the folder may have been moved and not removed.
StateFolder::Findings StateFolder::inspect(Held& held, const std::string& path, int lock,
                                           const std::string& cgroups) {
  const bool locked = is_in_place(AT_FDCWD, path + '/' + lock_file, lock);
  if (held && locked) {
    const auto lacks = [&](const std::string& name) {
      return ::faccessat(held->get(), name.c_str(), F_OK, 0) != 0;
    };
    return {.lost_files = lacks(snapshot_file) || lacks(journal_file)};
  }
  held = open_state_folder(path);
  if (!held || locked) return {.lost_files = !held};
  Result<os::Fd> new_lock = lock_state_folder(held->get(), path);
  if (!new_lock) {
    // Another supervisor may have the folder now, and its files are not ours to write.
    held = Failure{new_lock.error()};
    return {.lost_files = true};
  }
  write_cgroups_to_lock(new_lock->get(), cgroups);
  return {.new_lock = std::move(*new_lock), .lost_files = true};
}

void StateFolder::check() {
  if (!is_used() || stopped_) return;
  const auto look = [held = held_, path = path_, lock = deps_.descriptors.find(lock_file),
                     cgroups = deps_.daemon_record.cgroups] {
    return inspect(*held, path, lock, cgroups);
  };
  lane_.run(look, [this](Findings findings) {
    if (findings.new_lock) deps_.descriptors.keep(lock_file, std::move(findings.new_lock));
    if (findings.lost_files && !stopped_) on_loss_();
    timer_.set_in(folder_check_interval);
  });
}

void StateFolder::report_progress() {
  std::string note;
  if (lane_.is_stuck()) {
    note = lane_.stuck_error().message +
           ". Supervision goes on, but until it does the state and new events are in memory only";
  }
  deps_.warnings.set("", Topic::disk, note);
}

}  // namespace coppice::daemon

#include "supervisor/daemon/state/socket_files.h"

#include "supervisor/base/text.h"

namespace coppice::daemon {

Lane& SocketFiles::lane_of(const std::string& path) {
  const std::string folder = folder_of(path);
  return lanes_.try_emplace(folder, loop_, "the disk under " + folder).first->second;
}

void SocketFiles::listen(const Address& address, const os::SocketFile& file,
                         const std::function<void(Result<os::Fd>)>& done) {
  lane_of(address.path).attempt([address, file] { return os::listen_on(address, file); }, done);
}

void SocketFiles::set_mode(const Address& address, mode_t mode,
                           const std::function<void(Result<>)>& done) {
  if (!os::is_socket_path(address)) return;
  lane_of(address.path).run([address, mode] { return os::set_socket_mode(address, mode); }, done);
}

void SocketFiles::remove(const Address& address) {
  if (!os::is_socket_path(address)) return;
  unwatch(address);
  const auto unlink = [address] {
    os::remove_socket_file(address);
    return true;
  };
  lane_of(address.path).run(unlink, [](bool /*done*/) {});
}

void SocketFiles::watch(const Address& address, Callback on_loss) {
  if (!os::is_socket_path(address)) return;
  watched_[address.path] = {std::move(on_loss), os::now()};
  schedule();
}

// The more there are, the rarer the checks, so that their cost stays the same.
void SocketFiles::schedule() {
  if (watched_.empty() || std::exchange(scheduled_, true)) return;
  timer_.set_in(2s + 10ms * std::ssize(watched_));
}

void SocketFiles::check() {
  std::vector<std::string> paths;
  paths.reserve(watched_.size());
  for (const auto& [path, watched] : watched_) paths.push_back(path);
  auto find_lost = [paths = std::move(paths)] { return os::lost_sockets(paths); };
  checks_.run(std::move(find_lost), [this, began = os::now()](const auto& lost) {
    for (const std::string& path : lost) {
      const auto found = watched_.find(path);
      if (found == watched_.end() || found->second.since >= began) continue;
      const Callback on_loss = found->second.on_loss;  // which may unwatch it
      on_loss();
    }
    scheduled_ = false;
    schedule();
  });
}

void SocketFiles::after_jobs(const Callback& then) {
  const auto busy = std::make_shared<int>(0);
  for (auto& [folder, lane] : lanes_) {
    if (lane.is_idle()) continue;
    ++*busy;
    lane.attempt([] { return Result<>{}; },
                 [busy, then](const Result<>& /*reached*/) {
                   if (--*busy == 0) then();
                 });
  }
  if (*busy == 0) then();
}

void SocketFiles::drain(Instant give_up_at) {
  for (auto& [folder, lane] : lanes_) lane.drain(give_up_at);
}

}  // namespace coppice::daemon

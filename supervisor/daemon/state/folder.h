// The state folder of a running supervisor. All work in it is done on one lane. If the folder or a
// file in it is removed, it is made again.
#pragma once

#include "supervisor/daemon/base/lane.h"
#include "supervisor/daemon/base/warnings.h"
#include "supervisor/daemon/state/descriptors.h"

namespace coppice::daemon {

class StateFolder {
 public:
  struct Deps {
    Loop& loop;
    Warnings& warnings;
    Descriptors& descriptors;
    const wire::DaemonRecord& daemon_record;
  };

  // The path is empty for a wrap, which writes no file. `on_loss` is to write the files again.
  StateFolder(Deps deps, std::string path, Callback on_loss);

  // Opens the folder, and then checks it every 2 s.
  void check();
  bool is_used() const { return !path_.empty(); }
  bool is_stuck() const { return lane_.is_stuck(); }
  // As Lane's. `work` is given the folder's descriptor, or why we do not hold the folder.
  template <class Work, class Done>
  void run(Work work, Done done) {
    lane_.run(inside(std::move(work)), std::move(done));
  }
  template <class Work, class Done>
  void attempt(Work work, Done done) {
    lane_.attempt(inside(std::move(work)), std::move(done));
  }
  // Finishes the writes, for a daemon that ends.
  void drain(Instant give_up_at) { lane_.drain(give_up_at); }
  // No more is made again.
  void stop_checking() { stopped_ = true; }

  // More writes than this wait in memory, joined into one.
  static constexpr int most_writes_queued = 16;

 private:
  using Held = Result<os::Fd>;  // only the lane touches it
  struct Findings {
    os::Fd new_lock;
    bool lost_files = false;
  };

  template <class Work>
  auto inside(Work work) {
    return [held = held_, work = std::move(work)] { return work(held->map(&os::Fd::get)); };
  }
  static Findings inspect(Held& held, const std::string& path, int lock,
                          const std::string& cgroups);
  void report_progress();

  Deps deps_;
  std::string path_;
  Callback on_loss_;
  std::shared_ptr<Held> held_ = std::make_shared<Held>(fail("it is not open"));
  bool stopped_ = false;
  Lane lane_{deps_.loop, "the disk under " + path_, 2s, [this] { report_progress(); }};
  Timer timer_{deps_.loop, [this] { check(); }};
};

}  // namespace coppice::daemon

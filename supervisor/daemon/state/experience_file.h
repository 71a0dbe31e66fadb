// Keeps what the pools have learned in the state folder, for the next supervisor.
#pragma once

#include "supervisor/daemon/state/folder.h"
#include "supervisor/wire/experience.h"

namespace coppice::daemon {

// It blocks. A damaged file is set aside, and the error says so.
Result<wire::Experiences> load_experience(int state_folder);

class ExperienceFile {
 public:
  ExperienceFile(const core::State& state, Loop& loop, StateFolder& folder)
      : state_{state}, folder_{folder}, timer_{loop, [this] { flush(); }} {}

  void write_soon();
  void flush();

 private:
  const core::State& state_;
  StateFolder& folder_;
  Timer timer_;
  bool has_changed_ = false;
};

}  // namespace coppice::daemon

#include "supervisor/daemon/state/experience_file.h"

#include "supervisor/daemon/state/files.h"

namespace coppice::daemon {
namespace {

const std::string experience_file = "learned.json";

}  // namespace

Result<wire::Experiences> load_experience(int state_folder) {
  const std::string text = TRY(read_state_file(state_folder, experience_file));
  if (text.empty()) return {};
  Result<wire::Experiences> pools = wire::decode_experience(text);
  if (!pools) return fail("{}", set_aside(state_folder, experience_file, pools.error().message));
  return pools;
}

void ExperienceFile::write_soon() {
  if (!folder_.is_used()) return;
  has_changed_ = true;
  timer_.set_no_later_than(os::now() + 2s);
}

// A write that fails costs only some learning, and the snapshot's warning tells of the disk.
void ExperienceFile::flush() {
  if (!std::exchange(has_changed_, false)) return;
  if (folder_.is_stuck()) return write_soon();
  const auto save = [text = wire::encode_experience(state_)](const Result<int>& folder) {
    return folder && replace_state_file(*folder, experience_file, text);
  };
  folder_.run(save, [](bool /*saved*/) {});
}

}  // namespace coppice::daemon

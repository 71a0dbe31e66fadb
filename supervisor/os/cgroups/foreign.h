// A cgroup that is someone else's, such as a unit's or a container's. It is only ever read.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "supervisor/base/error.h"
#include "supervisor/base/units.h"

namespace coppice::os {

class ForeignCgroup {
 public:
  static Result<ForeignCgroup> of_unit(const std::string& name);
  // A folder, or a path as /proc/PID/cgroup gives it.
  static Result<ForeignCgroup> at(const std::string& path);
  // The one that counts this process's memory.
  static std::optional<ForeignCgroup> of_process(int pid);

  const std::string& folder() const { return folder_; }
  bool holds(const ForeignCgroup& other) const;
  // With those of the cgroups beneath it.
  std::vector<int> members() const;
  // All that the kernel cannot drop.
  std::optional<Bytes> memory() const;
  std::optional<Bytes> limit() const;
  // Itself or the nearest above it that has a limit.
  std::optional<ForeignCgroup> limited() const;
  std::optional<std::int64_t> oom_kills() const;

 private:
  explicit ForeignCgroup(std::string folder) : folder_{std::move(folder)} {}
  std::string text_of(const char* file) const;

  std::string folder_;
};

}  // namespace coppice::os

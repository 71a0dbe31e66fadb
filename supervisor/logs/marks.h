// Facts that must outlive the daemon, kept in mode bits that mean nothing on a pipe.
#pragma once

#include <sys/stat.h>

namespace coppice::logs {

enum class Mark : mode_t {
  wrote_last = S_ISVTX,  // if its file ends in mid-line, the rest of that line is in this pipe
  was_ready = S_IXUSR,   // the ready line has been through it
};

inline mode_t mode_of(int pipe) {
  struct stat status{};
  return ::fstat(pipe, &status) == 0 ? status.st_mode & ALLPERMS : 0;
}

inline bool has_mark(int pipe, Mark mark) { return mode_of(pipe) & static_cast<mode_t>(mark); }

inline void set_mark(int pipe, Mark mark) {
  ::fchmod(pipe, mode_of(pipe) | static_cast<mode_t>(mark));
}

inline void clear_mark(int pipe, Mark mark) {
  ::fchmod(pipe, mode_of(pipe) & ~static_cast<mode_t>(mark));
}

}  // namespace coppice::logs

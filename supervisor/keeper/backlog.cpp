#include "supervisor/keeper/backlog.h"

#include <sys/ioctl.h>
#include <sys/socket.h>

namespace coppice::keeper {

std::vector<Notice> peek_backlog(const Link& link) {
  int waiting = 0;
  ::ioctl(link.notices.daemon_end, FIONREAD, &waiting);
  std::vector<Notice> notices(static_cast<std::size_t>(waiting) / sizeof(Notice));
  ::recv(link.notices.daemon_end, notices.data(), notices.size() * sizeof(Notice), MSG_PEEK);
  return notices;
}

}  // namespace coppice::keeper

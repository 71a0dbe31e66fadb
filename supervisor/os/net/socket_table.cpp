#include "supervisor/os/net/socket_table.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "supervisor/os/fs/files.h"
#include "supervisor/os/proc/kernel_text.h"

namespace coppice::os {
namespace {

using Rows = std::vector<SocketRow>;
using RawHost = std::array<std::uint32_t, 4>;

constexpr std::uint32_t listeners_only = 1U << TCP_LISTEN;
constexpr std::uint32_t live_states = 0xfff & ~(1U << TCP_TIME_WAIT | 1U << TCP_CLOSE);

Address inet_address(int family, const void* host, std::uint16_t port) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return {::inet_ntop(family, host, text.data(), text.size()), port};
}

SocketRow::State state_from(int tcp_state) {
  if (tcp_state == TCP_LISTEN) return SocketRow::State::listening;
  return tcp_state == TCP_SYN_RECV ? SocketRow::State::handshake : SocketRow::State::connected;
}

SocketRow row_from(const inet_diag_msg& socket) {
  const inet_diag_sockid& id = socket.id;
  return {.state = state_from(socket.idiag_state),
          .local = inet_address(socket.idiag_family, id.idiag_src, ntohs(id.idiag_sport)),
          .remote = inet_address(socket.idiag_family, id.idiag_dst, ntohs(id.idiag_dport)),
          .inode = socket.idiag_inode,
          .owner = socket.idiag_uid,
          .tcp_state = socket.idiag_state,
          .queued = socket.idiag_rqueue};
}

// As in sock_diag(7). Missing if the module is not loaded, or a container refuses netlink.
std::optional<Rows> dump_tcp_sockets(std::uint8_t family, std::uint32_t states) {
  const Fd link{::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)};
  const struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
            {.sdiag_family = family, .sdiag_protocol = IPPROTO_TCP, .idiag_states = states}};
  if (!link || ::send(link.get(), &request, sizeof request, 0) < 0) return std::nullopt;
  Rows rows;
  std::vector<char> reply(32 * kib);
  for (ssize_t size = 0; (size = ::recv(link.get(), reply.data(), reply.size(), 0)) > 0;) {
    for (const char* next = reply.data(); next < reply.data() + size;) {
      nlmsghdr header{};
      std::memcpy(&header, next, sizeof header);
      if (header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
        int error = 0;
        std::memcpy(&error, next + sizeof header, sizeof error);
        return header.nlmsg_type == NLMSG_DONE && error == 0 ? std::optional{rows} : std::nullopt;
      }
      inet_diag_msg socket{};
      std::memcpy(&socket, next + sizeof header, sizeof socket);
      rows.push_back(row_from(socket));
      next += NLMSG_ALIGN(header.nlmsg_len);
    }
  }
  return std::nullopt;
}

// The listeners come first, so the rest of the table need not be read for them.
Rows read_tcp_table(const std::string& path, std::uint32_t states) {
  if (states != listeners_only) return parse_tcp_table(read_file(path).value_or(""));
  const Result<Fd> file = open_at(AT_FDCWD, path, O_RDONLY);
  if (!file) return {};
  Rows rows;
  std::string unparsed;
  std::array<char, 4096> page{};
  for (ssize_t size = 0; (size = ::read(file->get(), page.data(), page.size())) > 0;) {
    unparsed.append(page.data(), static_cast<std::size_t>(size));
    const std::size_t whole = unparsed.rfind('\n') + 1;
    const Rows more = parse_tcp_table(std::string_view{unparsed}.substr(0, whole));
    unparsed.erase(0, whole);
    const auto listens = [](const SocketRow& row) {
      return row.state == SocketRow::State::listening;
    };
    std::ranges::copy_if(more, std::back_inserter(rows), listens);
    if (more.empty() || !listens(more.back())) break;
  }
  return rows;
}

// Empty if the process shares our namespace, or hides its own.
std::string foreign_tables_of(int pid) {
  const std::uint64_t theirs = pid == 0 ? 0 : network_namespace_of(pid);
  const bool differs = theirs != 0 && theirs != network_namespace_of(::getpid());
  return differs ? fmt::format("/proc/{}/net/", pid) : "";
}

Rows read_tcp(std::uint32_t states, int pid) {
  const std::string foreign = foreign_tables_of(pid);
  Rows rows;
  for (const auto& [family, name] :
       {std::pair<std::uint8_t, const char*>{AF_INET, "tcp"}, {AF_INET6, "tcp6"}}) {
    std::optional<Rows> dumped = foreign.empty() ? dump_tcp_sockets(family, states) : std::nullopt;
    if (!dumped) dumped = read_tcp_table((foreign.empty() ? "/proc/net/" : foreign) + name, states);
    std::ranges::move(std::move(*dumped), std::back_inserter(rows));
  }
  return rows;
}

// Takes the first `count` words off the line. It gives fewer if the line has fewer.
std::vector<std::string_view> take_words(std::string_view& line, std::size_t count) {
  std::vector<std::string_view> words;
  while (words.size() < count) {
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    if (line.empty()) break;
    line.remove_prefix(words.emplace_back(line.substr(0, line.find(' '))).size());
  }
  return words;
}

// "0100007F:1F90". The host is written as 32-bit words, each in this machine's byte order.
std::optional<Address> parse_table_address(std::string_view text) {
  constexpr std::size_t digits = 8;
  const std::size_t colon = text.find(':');
  if (colon != digits && colon != 4 * digits) return std::nullopt;
  RawHost host{};
  for (std::size_t word = 0; word < colon / digits; ++word) {
    host.at(word) =
        parse_integer<std::uint32_t>(text.substr(word * digits, digits), 16).value_or(0);
  }
  const auto port = parse_integer<std::uint16_t>(text.substr(colon + 1), 16);
  if (!port) return std::nullopt;
  return inet_address(colon == digits ? AF_INET : AF_INET6, host.data(), *port);
}

}  // namespace

std::uint64_t network_namespace_of(int pid) {
  struct stat status{};
  return ::stat(fmt::format("/proc/{}/ns/net", pid).c_str(), &status) == 0 ? status.st_ino : 0;
}

std::vector<SocketRow> read_tcp_listeners(int pid) { return read_tcp(listeners_only, pid); }
std::vector<SocketRow> read_tcp_sockets(int pid) { return read_tcp(live_states, pid); }

std::vector<SocketRow> read_unix_sockets(int pid) {
  return parse_unix_table(
      read_file(foreign_tables_of(pid).empty() ? "/proc/net/unix" : foreign_tables_of(pid) + "unix")
          .value_or(""));
}

std::vector<SocketRow> parse_tcp_table(std::string_view text) {
  Rows rows;
  for (std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> words = take_words(line, 10);
    if (words.size() < 10) continue;
    const auto local = parse_table_address(words[1]);
    const auto remote = parse_table_address(words[2]);
    const auto state = parse_integer<std::uint8_t>(words[3], 16);
    const std::string_view queue = words[4].substr(words[4].find(':') + 1);
    if (!local || !remote || !state || *state == TCP_TIME_WAIT) continue;
    rows.push_back({.state = state_from(*state),
                    .local = *local,
                    .remote = *remote,
                    .inode = parse_integer<std::uint64_t>(words[9]).value_or(0),
                    .owner = parse_integer<uid_t>(words[7]).value_or(0),
                    .tcp_state = *state,
                    .queued = parse_integer<std::uint32_t>(queue, 16).value_or(0)});
  }
  return rows;
}

std::vector<SocketRow> parse_unix_table(std::string_view text) {
  constexpr std::string_view stream = "0001";
  constexpr std::string_view accepts = "00010000";
  Rows rows;
  for (std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> words = take_words(line, 7);
    if (words.size() < 7 || words[4] != stream || line.size() < 2) continue;
    rows.push_back(
        {.state = words[3] == accepts ? SocketRow::State::listening : SocketRow::State::connected,
         .local = {.path = std::string{line.substr(1)}},
         .inode = parse_integer<std::uint64_t>(words[6]).value_or(0)});
  }
  return rows;
}

}  // namespace coppice::os

// The steps that use memory and page cache.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "tests/worker/worker.h"

namespace worker {
namespace {

constexpr std::size_t page = 4096;
thread_local std::span<char> last_block;

std::span<char> reserve(std::size_t bytes, int sharing) {
  void* start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
  require(start != MAP_FAILED, "mmap");
  ::madvise(start, bytes, MADV_NOHUGEPAGE);  // or a slow leak would be steps of 2 MiB
  last_block = {static_cast<char*>(start), bytes};
  return last_block;
}

void touch(std::span<char> block) {
  for (std::size_t at = 0; at < block.size(); at += page) block[at] = 1;
}

}  // namespace

void allocate(std::size_t bytes, int sharing) { touch(reserve(bytes, sharing)); }

void free_last() { ::munmap(last_block.data(), last_block.size()); }

void rewrite_last() { touch(last_block); }

// The size follows the clock, so the rate holds on a busy machine.
void leak(std::size_t per_second, std::size_t total) {
  const std::span<char> block = reserve(total, MAP_PRIVATE);
  const Seconds start = monotonic_time();
  for (std::size_t done = 0; done < total && nap(Seconds{0.01});) {
    const double owed = (monotonic_time() - start).count() * static_cast<double>(per_second);
    const std::size_t due = std::min(total, static_cast<std::size_t>(owed) / page * page);
    touch(block.subspan(done, due - done));
    done = due;
  }
}

void write_and_reread(const std::string& path, std::size_t bytes) {
  const int file = ::open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
  require(file >= 0, path);
  std::array<char, 64 * page> block{};
  for (std::size_t done = 0; done < bytes; done += block.size()) {
    write_all(file, {block.data(), block.size()});
    ::fdatasync(file);  // cgroup v1 cannot reclaim dirty pages, and would kill instead
  }
  ::lseek(file, 0, SEEK_SET);
  while (::read(file, block.data(), block.size()) > 0) continue;
  ::close(file);
}

}  // namespace worker

// The one binary: supervisor, init wrapper and client.
#include <algorithm>
#include <string_view>
#include <vector>

#include "supervisor/cli/dispatch.h"

int main(int argc, char** argv) {
  const std::vector<std::string_view> words(argv + std::min(argc, 1), argv + argc);
  return coppice::cli::dispatch(words);
}

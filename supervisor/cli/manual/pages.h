// The man pages, as roff.
#pragma once

#include <string>

namespace coppice::cli {

std::string commands_man_page();  // coppice(1), from the catalog
std::string policy_man_page();    // coppice.toml(5), from the loader's keys

}  // namespace coppice::cli

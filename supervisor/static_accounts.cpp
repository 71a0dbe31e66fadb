// For the static binary only. Its C library would obey nsswitch.conf, and load modules that were
// built for the image's C library, which can crash it. Reading the files needs no module.
#include <nss.h>

#include <initializer_list>

namespace {

[[gnu::constructor]] void look_up_accounts_in_files() {
  for (const char* database : {"passwd", "group", "initgroups"}) {
    ::__nss_configure_lookup(database, "files");
  }
}

}  // namespace

#include "supervisor/daemon/trimmer.h"

#include <malloc.h>

#include "supervisor/os/clock.h"
#include "supervisor/os/footprint.h"

namespace coppice::daemon {

Trimmer::Trimmer(Loop& loop)
    : heap_{loop, [] { ::malloc_trim(0); }}, code_{loop, [this] {
                                                     code_released_ = true;
                                                     os::release_code_pages();
                                                   }} {}

void Trimmer::note_activity() {
  heap_.hasten(os::now() + 1s);
  // Only at the first lull, so that later respawns and replies find their code at hand.
  if (!code_released_) code_.set_in(1500ms);
}

}  // namespace coppice::daemon

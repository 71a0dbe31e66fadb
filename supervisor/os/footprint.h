// Keeping our own resident size small.
#pragma once

namespace coppice::os {

// Unmaps our code's pages, most of which serve only start-up. Those that are needed again come back
// from the page cache.
void release_code_pages();

}  // namespace coppice::os

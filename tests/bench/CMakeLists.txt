# Static, so that starting it costs every supervisor as little as it can.
add_executable(bench-worker EXCLUDE_FROM_ALL worker.cpp)
set_target_properties(bench-worker PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_link_options(bench-worker PRIVATE -static)

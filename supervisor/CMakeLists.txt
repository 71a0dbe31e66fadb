coppice_layer(base FOLDER base PUBLIC lib::expected lib::fmt)
coppice_layer(evidence FOLDER evidence PUBLIC coppice_base)
coppice_layer(diagnosis FOLDER diagnosis PUBLIC coppice_base lib::json)
coppice_layer(core FOLDER core PUBLIC coppice_policy)
coppice_layer(wire FOLDER wire PUBLIC coppice_core coppice_diagnosis)
coppice_layer(os FOLDER os PUBLIC coppice_policy PRIVATE lib::seccomp)
coppice_layer(logs FOLDER logs PUBLIC coppice_os Threads::Threads)
coppice_layer(tracer FOLDER tracer PUBLIC coppice_os)
coppice_layer(keeper FOLDER keeper PUBLIC coppice_tracer)
coppice_layer(reader FOLDER reader PUBLIC coppice_os coppice_readers)
coppice_layer(tools FOLDER tools
              PUBLIC coppice_core coppice_plugins coppice_reader Threads::Threads PRIVATE lib::json)
coppice_layer(daemon FOLDER daemon
              PUBLIC coppice_keeper coppice_logs coppice_plugins coppice_reader coppice_wire
              PRIVATE lib::uv lib::spdlog)
coppice_layer(cli FOLDER cli PUBLIC coppice_daemon coppice_tools PRIVATE lib::cli11)

# The version is looked up at each build. A new commit compiles only this file, which the linter
# needs before any build.
set(version_file ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
set(write_version ${CMAKE_COMMAND} -DRELEASE=${PROJECT_VERSION} -DSOURCE=${PROJECT_SOURCE_DIR}
                  -DOUTPUT=${version_file} -P ${PROJECT_SOURCE_DIR}/etc/cmake/version.cmake)
execute_process(COMMAND ${write_version} COMMAND_ERROR_IS_FATAL ANY)
add_custom_target(version COMMAND ${write_version} BYPRODUCTS ${version_file}
                  COMMENT "Looking up the version" VERBATIM)
target_sources(coppice_base PRIVATE ${version_file})
set_source_files_properties(${version_file} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Saving many workers, showing their status and walking a heap spend little time in system calls.
target_compile_options(coppice_wire PRIVATE $<$<CONFIG:Release>:-O2>)
target_compile_options(coppice_diagnosis PRIVATE $<$<CONFIG:Release>:-O2>)
set_source_files_properties(cli/view/json.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)

add_executable(coppice main.cpp)
target_link_libraries(coppice PRIVATE coppice_cli)

if(COPPICE_LINK STREQUAL lean)
  target_link_options(coppice PRIVATE -static-libstdc++ -static-libgcc)

  # The same objects again, with the C library built in too.
  add_executable(coppice-static EXCLUDE_FROM_ALL main.cpp static_accounts.cpp)
  target_link_libraries(coppice-static PRIVATE coppice_cli)
  # Unset, or CMake would add -pie or -no-pie, and either asks for a dynamic loader.
  set_property(TARGET coppice-static PROPERTY POSITION_INDEPENDENT_CODE)
  target_compile_options(coppice-static PRIVATE -fPIE)
  target_link_options(coppice-static PRIVATE -static-pie)
endif()

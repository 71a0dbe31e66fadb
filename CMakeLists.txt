cmake_minimum_required(VERSION 3.22)
project(coppice VERSION 0.2.0 LANGUAGES CXX)

set(COPPICE_LINK shared CACHE STRING "shared: the system's libraries. lean: all built in but libc")
set_property(CACHE COPPICE_LINK PROPERTY STRINGS shared lean)
option(COPPICE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(COPPICE_WERROR "Treat warnings as errors" ON)
option(COPPICE_TESTS "Build the tests" ON)
option(CMAKE_UNITY_BUILD "Compile several files as one" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_FLAGS_RELEASE "-Os")  # its time goes to system calls, and its memory to code
set(CMAKE_CXX_FLAGS_DEBUG "-g1")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 40)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(etc/cmake/flags.cmake)
include(etc/cmake/libraries.cmake)

# A layer is every source file in its folder. It sees only the layers and libraries that it links.
function(coppice_layer name)
  cmake_parse_arguments(LAYER "" "FOLDER;EXCEPT" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
       ${LAYER_FOLDER}/*.cpp)
  if(LAYER_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "^${LAYER_EXCEPT}/")
  endif()
  add_library(coppice_${name} STATIC ${sources})
  target_include_directories(coppice_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(coppice_${name} PUBLIC ${LAYER_PUBLIC} PRIVATE ${LAYER_PRIVATE})
endfunction()

add_subdirectory(policy)
add_subdirectory(plugins)
add_subdirectory(supervisor)
include(etc/cmake/install.cmake)
if(COPPICE_TESTS)
  add_subdirectory(tests)
endif()

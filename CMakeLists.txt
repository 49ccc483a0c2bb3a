cmake_minimum_required(VERSION 3.22)
project(markeb VERSION 1.1.0 DESCRIPTION "A compiler for Arm's Ethos-U NPUs" LANGUAGES C CXX)

option(MARKEB_INSTALL "Make install rules" ${PROJECT_IS_TOP_LEVEL})
option(MARKEB_BUILD_TESTS "Build the unit tests (needs Catch2)" OFF)
option(MARKEB_BUILD_FUZZERS "Build the libFuzzer targets (needs Clang and MARKEB_SANITIZE)" OFF)
option(MARKEB_CCACHE "Compile through ccache, if it is installed" OFF)
set(MARKEB_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")
option(MARKEB_COVERAGE "Count the lines that run, for gcov" OFF)
option(MARKEB_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

if(PROJECT_IS_TOP_LEVEL)
  option(CMAKE_UNITY_BUILD "Compile each module as one file, which takes under half the time" ON)
endif()

include(cmake/Modules.cmake)
include(cmake/Dependencies.cmake)
include(cmake/MarkebAddModel.cmake)

add_subdirectory(lib)
add_subdirectory(capi)
if(EMSCRIPTEN)
  add_subdirectory(capi/wasm)
else()
  include(cmake/Install.cmake)
endif()

if(MARKEB_BUILD_TESTS OR MARKEB_BUILD_FUZZERS)
  enable_testing()
  add_subdirectory(tests/ir_tools)
endif()

if(MARKEB_BUILD_TESTS)
  add_subdirectory(tests/unit)
endif()

if(MARKEB_BUILD_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()

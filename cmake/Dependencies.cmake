set(MARKEB_ABSEIL_SOURCE "" CACHE PATH "Abseil's source: build it into the library, instead of linking the system's")

# Someone who runs `pip install` sees only this of the build, so it names every package at once.
function(markeb_require found what)
  if(NOT found)
    message(FATAL_ERROR "markeb needs ${what}, which was not found. Install its dependencies first.\n"
                        "  Debian, Ubuntu: apt-get install libabsl-dev libflatbuffers-dev flatbuffers-compiler "
                        "nlohmann-json3-dev libutfcpp-dev\n"
                        "  conda-forge: conda install libabseil flatbuffers nlohmann_json utfcpp\n"
                        "If they are in a folder of their own, name it in CMAKE_PREFIX_PATH.")
  endif()
endfunction()

# Debian's source of Abseil asks for libatomic, with flags that WebAssembly's linker lacks.
function(markeb_drop_libatomic folder)
  get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_property(links TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES)
    list(FILTER links EXCLUDE REGEX "-latomic|-Wl,")
    set_property(TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES ${links})
  endforeach()
  get_property(children DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    markeb_drop_libatomic("${child}")
  endforeach()
endfunction()

# Compiles only the parts of Abseil that markeb links, with its symbols hidden like our own.
function(markeb_add_abseil)
  set(ABSL_PROPAGATE_CXX_STD ON)
  set(BUILD_SHARED_LIBS OFF)
  set(CMAKE_UNITY_BUILD OFF)
  set(CMAKE_POLICY_DEFAULT_CMP0063 NEW)
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  # Options belong to the folder, not the function, so markeb's own are put back.
  get_directory_property(own_options COMPILE_OPTIONS)
  add_compile_options(-w -ffunction-sections -fdata-sections)
  add_subdirectory("${MARKEB_ABSEIL_SOURCE}" "${PROJECT_BINARY_DIR}/abseil" EXCLUDE_FROM_ALL)
  set_property(DIRECTORY PROPERTY COMPILE_OPTIONS ${own_options})
  if(EMSCRIPTEN)
    markeb_drop_libatomic("${MARKEB_ABSEIL_SOURCE}")
  endif()
endfunction()

# A cross compiler must not see the host's C headers, so a header-only package gets a folder to itself.
function(markeb_find_headers variable folder header)
  find_path(${variable} ${folder}/${header} NO_CMAKE_FIND_ROOT_PATH HINTS ${ARGN})
  markeb_require("${${variable}}" ${folder}/${header})
  if(CMAKE_CROSSCOMPILING)
    file(COPY "${${variable}}/${folder}" DESTINATION "${PROJECT_BINARY_DIR}/host_include")
    set(${variable} "${PROJECT_BINARY_DIR}/host_include" PARENT_SCOPE)
  endif()
endfunction()

if(EMSCRIPTEN)
  # Without shared memory there are no threads, and the flag that FindThreads offers would ask for it.
  add_library(Threads::Threads INTERFACE IMPORTED)
  set(CMAKE_HAVE_LIBC_PTHREAD ON)
else()
  find_package(Threads REQUIRED)
endif()

if(MARKEB_ABSEIL_SOURCE)
  markeb_add_abseil()
elseif(NOT TARGET absl::status)
  find_package(absl CONFIG QUIET)
  markeb_require("${absl_FOUND}" Abseil)
endif()

if(CMAKE_CROSSCOMPILING)
  set(host_include /usr/local/include /usr/include)
  markeb_find_headers(MARKEB_JSON_INCLUDE nlohmann json.hpp ${host_include})
  add_library(nlohmann_json::nlohmann_json INTERFACE IMPORTED)
  target_include_directories(nlohmann_json::nlohmann_json INTERFACE "${MARKEB_JSON_INCLUDE}")
elseif(NOT TARGET nlohmann_json::nlohmann_json)
  find_package(nlohmann_json 3.9 CONFIG QUIET)
  markeb_require("${nlohmann_json_FOUND}" "nlohmann_json 3.9 or later")
endif()

# Only FlatBuffers' headers and schema compiler are used, and its package file is spelt differently in each release.
markeb_find_headers(MARKEB_FLATBUFFERS_INCLUDE flatbuffers flatbuffers.h ${host_include})
find_program(MARKEB_FLATC flatc)
markeb_require("${MARKEB_FLATC}" "FlatBuffers' flatc")

# utfcpp is headers only. Some packages put them in a folder utf8cpp, and its CMake target's name varies too.
markeb_find_headers(MARKEB_UTFCPP_INCLUDE utf8 checked.h ${host_include} PATH_SUFFIXES utf8cpp)
add_library(markeb_utfcpp INTERFACE IMPORTED)
target_include_directories(markeb_utfcpp INTERFACE "${MARKEB_UTFCPP_INCLUDE}")

if(EMSCRIPTEN)
  include(CheckCXXSourceCompiles)
  check_cxx_source_compiles("#include <algorithm>\nint main() { return std::ranges::min({0}); }" MARKEB_HAS_RANGE_ALGORITHMS)
  if(NOT MARKEB_HAS_RANGE_ALGORITHMS)
    markeb_find_headers(MARKEB_RANGE_INCLUDE range v3/algorithm.hpp ${host_include})
    markeb_find_headers(MARKEB_META_INCLUDE meta meta.hpp ${host_include})
    markeb_find_headers(MARKEB_CONCEPTS_INCLUDE concepts concepts.hpp ${host_include})
    markeb_find_headers(MARKEB_STD_INCLUDE std detail/associated_types.hpp ${host_include})
    add_compile_options("SHELL:-isystem \"${MARKEB_RANGE_INCLUDE}\""
                        "SHELL:-include \"${PROJECT_SOURCE_DIR}/capi/wasm/range_algorithms.h\"")
  endif()
endif()

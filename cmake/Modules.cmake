set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
# A unity build has one file for each module, so that a clash between local names shows at once.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

if(MARKEB_CCACHE)
  # With relative paths, every checkout and build folder shares the cached objects.
  find_program(MARKEB_CCACHE_PROGRAM ccache)
  if(MARKEB_CCACHE_PROGRAM)
    set(CMAKE_CXX_COMPILER_LAUNCHER "${CMAKE_COMMAND}" -E env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" CCACHE_NOHASHDIR=1
                                    "${MARKEB_CCACHE_PROGRAM}")
  endif()
endif()

if(MARKEB_SANITIZE)
  add_compile_options(-g1 -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS -fsanitize=${MARKEB_SANITIZE}
                      -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${MARKEB_SANITIZE})
endif()

if(MARKEB_COVERAGE)
  # Threads share the counters.
  add_compile_options(--coverage -fprofile-update=atomic -O1)
  add_link_options(--coverage)
endif()

if(MARKEB_ABSEIL_SOURCE AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # "Unique" symbols cannot be made local to the static library.
  add_compile_options(-fno-gnu-unique)
endif()

if(EMSCRIPTEN)
  # The C API turns a failed allocation into an error.
  string(APPEND CMAKE_CXX_FLAGS " -fexceptions")
endif()

function(markeb_compile_options target)
  # A fused multiply-add would make tables and scales depend on the host.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare
                                           -ffp-contract=off)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC 12 reports these inside std::string, std::optional and std::vector, wrongly.
    target_compile_options(${target} PRIVATE -Wno-restrict -Wno-maybe-uninitialized -Wno-stringop-overflow)
  else()
    # Clang 19 reports this inside GCC 12's std::stable_sort.
    target_compile_options(${target} PRIVATE -Wno-deprecated-declarations)
  endif()
  if(EMSCRIPTEN)
    # Its containers have no three-way comparison. Using one that this deletes is still an error.
    target_compile_options(${target} PRIVATE -Wno-defaulted-function-deleted)
  endif()
  if(MARKEB_WARNINGS_AS_ERRORS)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
endfunction()

# formats/tflite/file is the target markeb_tflite_file.
function(markeb_targets_of_modules variable)
  list(TRANSFORM ARGN REPLACE "^formats/" "" OUTPUT_VARIABLE targets)
  list(TRANSFORM targets REPLACE "/" "_")
  list(TRANSFORM targets PREPEND markeb_)
  set(${variable} ${targets} PARENT_SCOPE)
endfunction()

# Declares a library from the sources under lib/<folder> that no earlier module has. It may include the modules that it
# USES, and theirs, except for paths that start as one of NEVER. tests/test_layering.py enforces that.
function(markeb_module folder)
  cmake_parse_arguments(ARG "" "" "USES;NEVER;LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/lib/${folder}/*.cc")
  get_directory_property(taken MARKEB_TAKEN_SOURCES)
  list(REMOVE_ITEM sources "" ${taken})
  set_property(DIRECTORY APPEND PROPERTY MARKEB_TAKEN_SOURCES ${sources})
  markeb_targets_of_modules(target ${folder})
  markeb_targets_of_modules(ARG_USES ${ARG_USES})
  add_library(${target} STATIC ${sources})
  target_include_directories(${target} PUBLIC "${PROJECT_SOURCE_DIR}/lib")
  target_link_libraries(${target} PUBLIC ${ARG_USES} ${ARG_LINKS})
  markeb_compile_options(${target})
  if(MARKEB_BUILD_FUZZERS)
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
  endif()
endfunction()

# Lets a module include "<folder>/<file>.inc", which is that file of its own as a string literal.
function(markeb_embed folder)
  foreach(file IN LISTS ARGN)
    set(source "${PROJECT_SOURCE_DIR}/lib/${folder}/${file}")
    file(READ "${source}" text)
    file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/embedded/${folder}/${file}.inc" CONTENT "R\"embedded(@text@)embedded\"\n"
         @ONLY NEWLINE_STYLE LF)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")
  endforeach()
  markeb_targets_of_modules(target ${folder})
  target_include_directories(${target} PRIVATE "${PROJECT_BINARY_DIR}/embedded")
endfunction()

# Gives formats/<name>/file the header <name>/schema_generated.h, made from its schema.fbs.
function(markeb_schema name)
  set(schema "${PROJECT_SOURCE_DIR}/lib/formats/${name}/file/schema.fbs")
  set(directory "${PROJECT_BINARY_DIR}/generated")
  add_custom_command(
    OUTPUT "${directory}/${name}/schema_generated.h"
    COMMAND "${MARKEB_FLATC}" --cpp --scoped-enums --reflect-types -o "${directory}/${name}" "${schema}"
    DEPENDS "${schema}"
    VERBATIM)
  # A target of its own, so that the linter can have the header without compiling the module.
  add_custom_target(markeb_${name}_schema DEPENDS "${directory}/${name}/schema_generated.h")
  add_dependencies(markeb_${name}_file markeb_${name}_schema)
  target_include_directories(markeb_${name}_file SYSTEM PRIVATE "${directory}" "${MARKEB_FLATBUFFERS_INCLUDE}")
endfunction()

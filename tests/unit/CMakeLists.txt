find_package(Catch2 CONFIG REQUIRED)

add_library(markeb_test_main STATIC main.cc text_cases.cc)
set_source_files_properties(text_cases.cc PROPERTIES COMPILE_DEFINITIONS MARKEB_UNIT_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")
target_include_directories(markeb_test_main PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(markeb_test_main PUBLIC Catch2::Catch2)
# The tests' time goes into compiling them, not running them.
target_compile_options(markeb_test_main PUBLIC -O0)

# Declares <name>_test from the sources under tests/unit/<name>, linked to the MODULES, or else to that module and any others
# given.
function(markeb_unit_test name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/${name}/*.cc")
  cmake_parse_arguments(ARG "" "" "MODULES" ${ARGN})
  if(NOT ARG_MODULES)
    set(ARG_MODULES ${name} ${ARGN})
  endif()
  markeb_targets_of_modules(modules ${ARG_MODULES})
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE markeb_test_main markeb_ir_tools ${modules})
  markeb_compile_options(${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

markeb_unit_test(support)
markeb_unit_test(target)
markeb_unit_test(ir)
markeb_unit_test(formats MODULES formats/tflite formats/tosa formats/raw)
# These tests write files with the generated builders.
target_include_directories(formats_test SYSTEM PRIVATE "${PROJECT_BINARY_DIR}/generated" "${MARKEB_FLATBUFFERS_INCLUDE}")
add_dependencies(formats_test markeb_tflite_schema markeb_tosa_schema)
markeb_unit_test(reference MODULES formats/tflite/reference)
markeb_unit_test(passes front)
target_sources(passes_test PRIVATE schedule/built.cc)
markeb_unit_test(packing)
markeb_unit_test(weights)
markeb_unit_test(cost)
markeb_unit_test(memory)
markeb_unit_test(isa)
markeb_unit_test(schedule front)
markeb_unit_test(front)
target_sources(front_test PRIVATE schedule/built.cc)
markeb_unit_test(lowering sim)
markeb_unit_test(sim)
markeb_unit_test(report)
markeb_unit_test(model)
markeb_unit_test(run)

# Not a test: tests/benchmark/calibrate.py drives it.
add_executable(timing_probe ../benchmark/timing_probe.cc)
target_link_libraries(timing_probe PRIVATE markeb_sim)
markeb_compile_options(timing_probe)

# Nor is this: tests/census drives it.
add_executable(stream_patterns ../census/stream_patterns.cc ../census/addressing.cc ../census/ordering.cc)
target_link_libraries(stream_patterns PRIVATE markeb_sim)
markeb_compile_options(stream_patterns)

# Nor this: tests/mutation drives it.
add_executable(mutation_probe ../mutation/mutation_probe.cc ../mutation/data_flow.cc ../mutation/reads.cc
               ../mutation/spoil_stream.cc)
target_link_libraries(mutation_probe PRIVATE markeb_driver markeb_ir_tools)
markeb_compile_options(mutation_probe)

markeb_unit_test(capi)
target_compile_definitions(capi_test PRIVATE MARKEB_DEMO_MODEL="${PROJECT_SOURCE_DIR}/examples/demo/shapes.tflite")

# The longest start first.
set_tests_properties(capi schedule passes PROPERTIES COST 100)

# What only the tests and the fuzzers do with a graph.
add_library(markeb_ir_tools STATIC interpreter.cc parser.cc)
target_include_directories(markeb_ir_tools PUBLIC "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(markeb_ir_tools PUBLIC markeb_ir)
markeb_compile_options(markeb_ir_tools)
if(MARKEB_BUILD_FUZZERS)
  target_compile_options(markeb_ir_tools PRIVATE -fsanitize=fuzzer-no-link)
endif()

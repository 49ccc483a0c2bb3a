cmake_minimum_required(VERSION 3.22)
set(CMAKE_TOOLCHAIN_FILE "${CMAKE_CURRENT_SOURCE_DIR}/cortex-m55.cmake")
project(corstone300 C)

set(NPU ethos-u55-128 CACHE STRING "The NPU to compile for")

include(../../cmake/MarkebAddModel.cmake)
include(../probes/Probes.cmake)

add_compile_options(-Os -Wall -Wextra -Werror)

add_library(board OBJECT board.c driver/driver.c)
target_include_directories(board PUBLIC . driver)
target_link_options(board PUBLIC "-T${CMAKE_CURRENT_SOURCE_DIR}/link.ld" -nostartfiles --specs=rdimon.specs
                    LINKER:--gc-sections)

add_executable(classify classify.c)
target_link_libraries(classify PRIVATE board)
markeb_add_model(classify MODEL ../demo/shapes.tflite NPU ${NPU} MEMORY_MODE Shared_Sram RUNTIME bare SELFTEST
                 OPTIONS --quiet)

add_executable(probes probe_board.c)
target_link_libraries(probes PRIVATE board)
markeb_add_probes(probes ${NPU})

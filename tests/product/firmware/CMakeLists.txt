# The tests copy this folder, and put net.tflite and board.ini beside it.
cmake_minimum_required(VERSION 3.22)
project(firmware C)

include("${MARKEB_ROOT}/cmake/MarkebAddModel.cmake")

add_executable(firmware bare_main.c host_driver.c)
target_include_directories(firmware PRIVATE . "${MARKEB_ROOT}/include")
target_link_libraries(firmware PRIVATE "${MARKEB_LIBRARY}")
markeb_add_model(firmware MODEL net.tflite RUNTIME bare NPU "${NPU}" CONFIG board.ini OPTIMISE Size VERIFY)

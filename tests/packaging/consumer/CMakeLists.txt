# Somebody else's project. It uses an installed markeb, or with MARKEB_SOURCE, a checkout.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C)

if(MARKEB_SOURCE)
  enable_language(CXX)
  add_subdirectory("${MARKEB_SOURCE}" markeb EXCLUDE_FROM_ALL)
else()
  find_package(markeb 1.0 CONFIG REQUIRED COMPONENTS static)
endif()
find_package(Threads REQUIRED)

add_executable(with_shared compile.c)
target_link_libraries(with_shared PRIVATE markeb::markeb Threads::Threads)
add_executable(with_static compile.c)
target_link_libraries(with_static PRIVATE markeb::static Threads::Threads)

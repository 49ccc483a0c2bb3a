find_package(absl CONFIG REQUIRED)
find_package(nlohmann_json 3.9 CONFIG REQUIRED)
find_package(Threads REQUIRED)

# Only FlatBuffers' headers and schema compiler are used, and its package file is spelt differently in each release.
find_path(MARKEB_FLATBUFFERS_INCLUDE flatbuffers/flatbuffers.h REQUIRED)
find_program(MARKEB_FLATC flatc REQUIRED)

# wasm/markeb.js is one file: the WebAssembly, Emscripten's loader and the wrapper.
file(READ "${PROJECT_SOURCE_DIR}/include/markeb/markeb.h" header)
string(REGEX MATCHALL "MARKEB_API [^(\n]* markeb_[a-z_]+" exports "${header}")
list(TRANSFORM exports REPLACE ".* " "_")
list(JOIN exports "," exports)

set(runtime addFunction,removeFunction)
if(EMSCRIPTEN_VERSION VERSION_GREATER_EQUAL 4)
  string(APPEND runtime ,HEAPU8)  # Earlier versions always export it.
endif()

set(folder "${PROJECT_BINARY_DIR}/wasm")
add_executable(markeb_wasm $<TARGET_OBJECTS:markeb_capi>)
target_link_libraries(markeb_wasm PRIVATE markeb_driver)
set_target_properties(markeb_wasm PROPERTIES OUTPUT_NAME markeb RUNTIME_OUTPUT_DIRECTORY "${folder}" LINKER_LANGUAGE CXX
                                             LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/wrapper.js")
target_link_options(
  markeb_wasm PRIVATE
  --no-entry "--extern-post-js=${CMAKE_CURRENT_SOURCE_DIR}/wrapper.js"
  -sMODULARIZE=1 -sEXPORT_NAME=instantiateMarkeb -sSINGLE_FILE=1 -sFILESYSTEM=0 -sDYNAMIC_EXECUTION=0
  -sALLOW_MEMORY_GROWTH=1 -sALLOW_TABLE_GROWTH=1 -sTOTAL_STACK=1048576
  "-sEXPORTED_FUNCTIONS=${exports},_malloc,_free" "-sEXPORTED_RUNTIME_METHODS=${runtime}"
  # The host's own handlers for uncaught errors stay in charge.
  -sNODEJS_CATCH_EXIT=0 -sNODEJS_CATCH_REJECTION=0)
configure_file(markeb.d.ts "${folder}/markeb.d.ts" COPYONLY)
configure_file("${PROJECT_SOURCE_DIR}/LICENSE" "${folder}/LICENSE" COPYONLY)

set(page "${PROJECT_SOURCE_DIR}/examples/browser")
file(GLOB_RECURSE page_sources CONFIGURE_DEPENDS "${page}/*")
find_program(MARKEB_TSC tsc REQUIRED NO_CMAKE_FIND_ROOT_PATH)
add_custom_command(
  OUTPUT "${folder}/index.html"
  COMMAND "${MARKEB_TSC}" --project "${page}/page" --outFile "${CMAKE_CURRENT_BINARY_DIR}/page.js"
  COMMAND "${MARKEB_TSC}" --project "${page}/worker" --outFile "${CMAKE_CURRENT_BINARY_DIR}/worker.js"
  COMMAND "${CMAKE_COMMAND}" "-DPAGE=${page}" "-DSCRIPTS=${CMAKE_CURRENT_BINARY_DIR}" "-DFOLDER=${folder}" -P "${page}/bundle.cmake"
  DEPENDS markeb_wasm markeb.d.ts ${page_sources})
add_custom_target(markeb_page ALL DEPENDS "${folder}/index.html")

# The static library, the installed tree, the release archive and the native half of the Python package.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Follows the links of `target`. Appends the objects of what this build compiles to `objects`, and Abseil's libraries
# that it does not to `imported`.
function(markeb_collect target)
  if(NOT TARGET "${target}")
    return()
  endif()
  get_target_property(aliased ${target} ALIASED_TARGET)
  if(aliased)
    set(target ${aliased})
  endif()
  if(target IN_LIST visited)
    return()
  endif()
  list(APPEND visited ${target})
  get_target_property(is_imported ${target} IMPORTED)
  get_target_property(type ${target} TYPE)
  if(is_imported OR type STREQUAL "SHARED_LIBRARY")
    if(target MATCHES "^absl")
      list(APPEND imported ${target})
    endif()
  else()
    if(NOT type STREQUAL "INTERFACE_LIBRARY")
      list(APPEND objects $<TARGET_OBJECTS:${target}>)
      list(APPEND compiled ${target})
    endif()
    get_target_property(links ${target} INTERFACE_LINK_LIBRARIES)
    list(TRANSFORM links REPLACE "^\\$<LINK_ONLY:(.*)>$" "\\1")
    foreach(link IN LISTS links)
      markeb_collect("${link}")
    endforeach()
  endif()
  foreach(variable visited objects compiled imported)
    set(${variable} "${${variable}}" PARENT_SCOPE)
  endforeach()
endfunction()

foreach(variable visited objects compiled imported)
  set(${variable} "")
endforeach()
markeb_collect(markeb_capi)
markeb_collect(markeb_driver)

if(MARKEB_ABSEIL_SOURCE AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # One object in which only the C API is global, so that a host's own Abseil cannot meet ours.
  set(merged "${PROJECT_BINARY_DIR}/markeb_merged.o")
  add_custom_command(
    OUTPUT "${merged}"
    COMMAND "${CMAKE_LINKER}" -r --force-group-allocation -o "${merged}" ${objects}
    COMMAND "${CMAKE_OBJCOPY}" --wildcard --keep-global-symbol=markeb_* "${merged}"
    DEPENDS ${objects} ${compiled}
    COMMAND_EXPAND_LISTS VERBATIM)
  set(objects "${merged}")
endif()

add_library(markeb_static STATIC ${objects})
add_library(markeb::static ALIAS markeb_static)
add_dependencies(markeb_static ${compiled})
set_target_properties(markeb_static PROPERTIES OUTPUT_NAME markeb EXPORT_NAME static LINKER_LANGUAGE CXX
                                               ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
target_include_directories(markeb_static INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_compile_definitions(markeb_static INTERFACE MARKEB_STATIC)
# Named, so that a project in C alone can link it.
set(runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER runtime INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|m)$")
list(REMOVE_DUPLICATES runtime)
target_link_libraries(markeb_static PRIVATE ${imported} ${runtime} Threads::Threads)

if(NOT MARKEB_INSTALL)
  return()
endif()

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/markeb")
set(origin "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>")
file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_target_properties(markeb_cli PROPERTIES EXPORT_NAME cli INSTALL_RPATH "${origin}/${bin_to_lib}")
set_target_properties(markeb PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

# utfcpp's packages have its licence in no common place, but each of its headers starts with it.
file(READ "${MARKEB_UTFCPP_INCLUDE}/utf8/checked.h" utfcpp_header)
string(FIND "${utfcpp_header}" "#ifndef" licence_length)
string(SUBSTRING "${utfcpp_header}" 0 ${licence_length} utfcpp_licence)
file(WRITE "${PROJECT_BINARY_DIR}/LICENSE.utfcpp" "${utfcpp_licence}")

if(SKBUILD)
  # A wheel cannot hold links, so the library goes in once, under the name by which it is loaded.
  set_target_properties(markeb PROPERTIES VERSION ${PROJECT_VERSION_MAJOR})
  set_target_properties(markeb_cli PROPERTIES INSTALL_RPATH "${origin}/../lib")
  install(TARGETS markeb markeb_cli RUNTIME DESTINATION markeb/bin COMPONENT python
          LIBRARY DESTINATION markeb/lib COMPONENT python NAMELINK_SKIP)
  install(FILES "${PROJECT_BINARY_DIR}/LICENSE.utfcpp" DESTINATION markeb COMPONENT python)
  if(MARKEB_ABSEIL_SOURCE)
    install(FILES "${MARKEB_ABSEIL_SOURCE}/LICENSE" DESTINATION markeb RENAME LICENSE.abseil COMPONENT python)
  endif()
  return()
endif()

install(TARGETS markeb markeb_cli EXPORT markeb-targets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(TARGETS markeb_static EXPORT markeb-static-targets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/markeb TYPE INCLUDE)
install(EXPORT markeb-targets NAMESPACE markeb:: DESTINATION "${package}")
install(EXPORT markeb-static-targets NAMESPACE markeb:: DESTINATION "${package}")

file(RELATIVE_PATH pc_to_prefix "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
list(TRANSFORM imported REPLACE "::" "_" OUTPUT_VARIABLE pc_requires)
list(JOIN pc_requires " " pc_requires)
list(JOIN runtime " -l" pc_runtime)
configure_file(cmake/markeb.pc.in markeb.pc @ONLY)
configure_file(cmake/markeb-config.cmake.in markeb-config.cmake @ONLY)
write_basic_package_version_file(markeb-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/markeb.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
install(FILES "${PROJECT_BINARY_DIR}/markeb-config.cmake" "${PROJECT_BINARY_DIR}/markeb-config-version.cmake"
              cmake/MarkebAddModel.cmake DESTINATION "${package}")

install(FILES LICENSE "${PROJECT_BINARY_DIR}/LICENSE.utfcpp" TYPE DOC)
if(MARKEB_ABSEIL_SOURCE)
  install(FILES "${MARKEB_ABSEIL_SOURCE}/LICENSE" TYPE DOC RENAME LICENSE.abseil)
endif()

if(PROJECT_IS_TOP_LEVEL)
  string(TOLOWER "markeb-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}" CPACK_PACKAGE_FILE_NAME)
  set(CPACK_GENERATOR TGZ)
  if(WIN32)
    set(CPACK_GENERATOR ZIP)
  endif()
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()

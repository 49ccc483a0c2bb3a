# markeb_add_model(<target> MODEL <file> NPU <name>
#                  [NAME <identifier>] [RUNTIME micro|bare] [SECTION <linker section>]
#                  [CONFIG <file>...] [SYSTEM_CONFIG <name>] [MEMORY_MODE <name>]
#                  [OPTIMISE Size|Performance] [SRAM_BUDGET <bytes>] [FLASH_BUDGET <bytes>]
#                  [ARENA_CACHE_SIZE <bytes>] [VERIFY] [SELFTEST] [OPTIONS <flag>...])
# markeb_add_model(<target> MODELS <file>... NPU <name> [KEEP <model>:<tensor>...] [SET <model>:<flag>...] ...)
#
# Compiles a model during the build, and adds its C output and include path to an existing target. VERIFY also proves the
# result on the host, and SELFTEST adds a test for the board. The model is compiled again when it, a CONFIG file, an
# argument or markeb itself changes. MODELS are linked, to take turns in one arena.
#
# The compiler is MARKEB_EXECUTABLE if that is set, else the target markeb::cli, else `markeb` on the path.
include_guard(GLOBAL)
cmake_policy(PUSH)
cmake_policy(VERSION 3.22)

function(_markeb_find_compiler result)
  if(NOT MARKEB_EXECUTABLE AND TARGET markeb::cli)
    # One that this build makes for the firmware's CPU cannot run here.
    get_target_property(imported markeb::cli IMPORTED)
    if(imported OR NOT CMAKE_CROSSCOMPILING)
      set(${result} "$<TARGET_FILE:markeb::cli>" PARENT_SCOPE)
      return()
    endif()
  endif()
  find_program(MARKEB_EXECUTABLE markeb REQUIRED NO_CMAKE_FIND_ROOT_PATH DOC "The markeb that runs on the build host")
  set(${result} "${MARKEB_EXECUTABLE}" PARENT_SCOPE)
endfunction()

# The form in which markeb puts a name in C identifiers and file names.
function(_markeb_identifier result name)
  string(ASCII 128 first_other)
  string(ASCII 255 last_other)
  set(other "${first_other}-${last_other}")
  while(name MATCHES "^([^${other}]*)([${other}]+)(.*)$")
    string(HEX "${CMAKE_MATCH_2}" digits)
    set(name "${CMAKE_MATCH_1}_x${digits}_${CMAKE_MATCH_3}")
  endwhile()
  string(TOLOWER "${name}" name)
  string(REGEX REPLACE "[^a-z0-9]+" "_" name "${name}")
  string(REGEX REPLACE "^_|_$" "" name "${name}")
  if(NOT name MATCHES "^[a-z]")
    string(REGEX REPLACE "_$" "" name "model_${name}")
  endif()
  set(${result} "${name}" PARENT_SCOPE)
endfunction()

# Two models of one name have the same header and symbols, and a linker may take either from a static library.
function(_markeb_claim_name target name model)
  get_target_property(owner ${target} MARKEB_MODEL_NAMED_${name})
  if(owner)
    message(FATAL_ERROR "markeb_add_model: ${model} would get the C name '${name}', which ${owner} already has in "
                        "${target}. Give one of them another NAME.")
  endif()
  # CMake refuses to link targets that disagree on such a property. The digest keeps the path out of exported targets.
  string(SHA1 digest "${model}")
  set_target_properties(${target} PROPERTIES MARKEB_MODEL_NAMED_${name} "${model}"
                                             MARKEB_ONE_MODEL_PER_NAME_${name} ${digest}
                                             INTERFACE_MARKEB_ONE_MODEL_PER_NAME_${name} ${digest})
  set_property(TARGET ${target} APPEND PROPERTY COMPATIBLE_INTERFACE_STRING MARKEB_ONE_MODEL_PER_NAME_${name})
endfunction()

function(markeb_add_model target)
  set(keywords NPU SECTION SYSTEM_CONFIG MEMORY_MODE OPTIMISE ARENA_CACHE_SIZE SRAM_BUDGET FLASH_BUDGET)
  set(options accelerator-config linker-section system-config memory-mode optimise arena-cache-size sram-budget
              flash-budget)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "VERIFY;SELFTEST" "MODEL;NAME;RUNTIME;${keywords}" "MODELS;KEEP;SET;CONFIG;OPTIONS")
  if(DEFINED ARG_UNPARSED_ARGUMENTS OR DEFINED ARG_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "markeb_add_model: cannot use ${ARG_UNPARSED_ARGUMENTS} ${ARG_KEYWORDS_MISSING_VALUES}")
  endif()
  if(NOT TARGET ${target} OR NOT (DEFINED ARG_MODEL OR DEFINED ARG_MODELS) OR NOT DEFINED ARG_NPU)
    message(FATAL_ERROR "markeb_add_model needs an existing target, MODEL or MODELS, and NPU")
  endif()
  if(DEFINED ARG_MODEL AND (DEFINED ARG_MODELS OR DEFINED ARG_KEEP OR DEFINED ARG_SET))
    message(FATAL_ERROR "markeb_add_model: MODELS, KEEP and SET link several models, and do not go with MODEL")
  endif()

  if(NOT DEFINED ARG_RUNTIME OR ARG_RUNTIME STREQUAL "micro")
    set(flags --emit=micro)
    set(format tflite)
    set(extension tflite)
    set(sources _micro.cc _micro.h)
  elseif(ARG_RUNTIME STREQUAL "bare")
    set(flags --emit=bare)
    set(format raw)
    set(extension npz)
    set(sources _bare.c _bare.h)
  else()
    message(FATAL_ERROR "markeb_add_model: RUNTIME is micro or bare, not ${ARG_RUNTIME}")
  endif()

  if(ARG_SELFTEST)
    list(APPEND flags --emit=selftest)
    list(TRANSFORM sources REPLACE "[.]" "_selftest." OUTPUT_VARIABLE tests)
    list(APPEND sources ${tests})
  endif()

  set(models "")
  foreach(model IN LISTS ARG_MODEL ARG_MODELS)
    get_filename_component(model "${model}" ABSOLUTE)
    list(APPEND models "${model}")
  endforeach()
  if(NOT DEFINED ARG_NAME AND DEFINED ARG_MODEL)
    get_filename_component(ARG_NAME "${models}" NAME_WLE)
  elseif(NOT DEFINED ARG_NAME)
    set(ARG_NAME models)
  endif()
  _markeb_identifier(name "${ARG_NAME}")
  _markeb_claim_name(${target} ${name} "${models}")
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/markeb-models/${target}/${name}")
  list(TRANSFORM sources PREPEND "${folder}/${name}")

  set(compiled "")
  foreach(model IN LISTS models)
    get_filename_component(stem "${model}" NAME_WLE)
    if(DEFINED ARG_MODELS)
      _markeb_identifier(own "${stem}")
      _markeb_claim_name(${target} ${own} "${model}")
      set(stem "${name}_${own}")
    endif()
    list(APPEND compiled "${folder}/${stem}_vela.${extension}")
  endforeach()

  if(DEFINED ARG_MODELS)
    set(command link)
    list(TRANSFORM ARG_KEEP PREPEND "--keep=")
    list(TRANSFORM ARG_SET PREPEND "--set=")
    list(APPEND flags ${ARG_KEEP} ${ARG_SET})
  else()
    set(command compile)
    list(APPEND flags --output-format=${format})
  endif()
  foreach(keyword option IN ZIP_LISTS keywords options)
    if(DEFINED ARG_${keyword})
      list(APPEND flags "--${option}=${ARG_${keyword}}")
    endif()
  endforeach()

  _markeb_find_compiler(compiler)
  set(inputs ${models} "${compiler}")
  foreach(config IN LISTS ARG_CONFIG)
    get_filename_component(path "${config}" ABSOLUTE)
    if(EXISTS "${path}" OR NOT config STREQUAL "Arm/vela.ini")
      list(APPEND flags "--config=${path}")
      list(APPEND inputs "${path}")
    endif()
  endforeach()

  set(verify "")
  if(ARG_VERIFY)
    set(rounding "")
    if(ARG_OPTIONS MATCHES "--fully-connected-rounding[=;]([^;]+)")
      set(rounding "--fully-connected-rounding=${CMAKE_MATCH_1}")
    endif()
    foreach(model file IN ZIP_LISTS models compiled)
      list(APPEND verify COMMAND "${compiler}" verify "${model}" "${file}" ${rounding})
    endforeach()
  endif()

  add_custom_command(
    OUTPUT ${sources} ${compiled}
    COMMAND "${compiler}" ${command} ${models} "--output-dir=${folder}" "--name=${name}" ${flags} ${ARG_OPTIONS}
    ${verify}
    DEPENDS ${inputs}
    COMMENT "Compiling ${name} for ${ARG_NPU}"
    VERBATIM)
  # This makes the header before any source that includes it is compiled, in whichever directory the target is.
  add_custom_target(${target}-${name}-model DEPENDS ${sources})
  add_dependencies(${target} ${target}-${name}-model)
  set_source_files_properties(${sources} TARGET_DIRECTORY ${target} PROPERTIES GENERATED TRUE)
  target_sources(${target} PRIVATE ${sources})
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")
endfunction()

cmake_policy(POP)

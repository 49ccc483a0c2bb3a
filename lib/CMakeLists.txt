# The layers, lowest first. docs/architecture.md gives each one's job. A checker NEVER uses what it checks, so that the
# two can disagree.
markeb_module(support LINKS absl::status absl::statusor absl::str_format absl::strings Threads::Threads)
markeb_module(target USES support)
target_link_libraries(markeb_target PRIVATE markeb_utfcpp)
markeb_module(ir USES support)
markeb_module(passes USES ir cost)
markeb_module(packing USES ir target)
markeb_module(weights USES target)
markeb_module(cost USES target)
markeb_module(memory USES support)
markeb_module(isa USES target)
markeb_module(schedule USES packing cost weights memory)
markeb_module(lowering USES schedule isa)
markeb_module(sim USES isa weights cost)
# At -O2, GCC otherwise vectorises none of the simulator's loops over channels.
target_compile_options(markeb_sim PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
markeb_module(report USES schedule sim LINKS nlohmann_json::nlohmann_json)
target_link_libraries(markeb_report PRIVATE markeb_utfcpp)
markeb_module(emit USES report)

markeb_module(formats/tflite/file USES support)
markeb_schema(tflite)
markeb_module(formats/tflite/import USES formats/tflite/file ir)
markeb_module(formats/tflite/reference USES formats/tflite/file
              NEVER formats/tflite/file/evaluators formats/tflite/file/parser)
markeb_module(formats/tflite/micro USES formats/tflite/file)
markeb_module(formats/tosa/file USES support)
markeb_schema(tosa)
markeb_module(formats/tosa/import USES formats/tosa/file ir)
markeb_module(formats/tosa/reference USES formats/tosa/file)

markeb_module(driver USES formats/tflite/import formats/tflite/reference formats/tflite/micro formats/tosa/import
                          formats/tosa/reference passes lowering report emit)

if(MARKEB_SANITIZE)
  # The sanitized tests spend their time in these. The others would take longer to optimise than to run.
  foreach(module support ir tflite_reference tosa_reference weights sim)
    target_compile_options(markeb_${module} PRIVATE -O1)
  endforeach()
endif()

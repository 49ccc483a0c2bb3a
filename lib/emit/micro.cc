// C++ for TFLite Micro.
#include <algorithm>

#include "emit/c_text.h"
#include "emit/firmware.h"

namespace markeb::emit {
namespace {

constexpr char kMicroPreamble[] = R"(#ifndef @NAME_MICRO_H_
#define @NAME_MICRO_H_

#include <stdint.h>

#include "tensorflow/lite/micro/micro_mutable_op_resolver.h"

)";

constexpr char kResourceNote[] =
    R"(/* The interpreter also needs tflite::MicroResourceVariables::Create(allocator, @NAME_RESOURCE_VARIABLES), where both
 * have the one tflite::MicroAllocator of the arena. */
)";

const char* FastMemoryNote(const report::Report& report) {
  if (report.region_bytes[target::kFastRegion] == 0) return "This model uses none.";
  return report.fast_fallback_bytes > 0 ? "Without any, the model uses the arena and is slower."
                                        : "Without it, the results are wrong.";
}

std::string FastMacro(const report::Report& report, int64_t bytes) {
  return absl::StrCat("/* The fast memory to give ethosu_init. ", FastMemoryNote(report), " */\n",
                      Define("FAST_BYTES", bytes));
}

std::string OwnMacros(const model::MicroArena& arena) {
  return Define("ARENA_VARIABLE_BYTES", arena.variable_bytes) +
         Define("ARENA_RUNTIME_BYTES",
                safe::StrFormat("(sizeof(void*) > 4 ? %d : %d)", arena.runtime_bytes_64_bit, arena.runtime_bytes)) +
         (arena.resource_variables > 0 ? kResourceNote + Define("RESOURCE_VARIABLES", arena.resource_variables) : "");
}

std::string Resolver(const report::Report& report) {
  std::string text = safe::StrFormat("\nusing @name_op_resolver = tflite::MicroMutableOpResolver<%d>;\n\n",
                                     std::max<size_t>(1, report.runtime_operators.size()));
  text +=
      "/* Adds exactly the operators that the model uses. */\n"
      "inline TfLiteStatus @name_add_operators([[maybe_unused]] @name_op_resolver& resolver) {\n";
  for (const model::RuntimeOperator& op : report.runtime_operators) {
    const std::string& method = op.resolver_method;
    text += method.empty()
                ? "  /* TFLite Micro has no " + Quoted(op.kind) + ". The resolver has room for your kernel. */\n"
                : "  if (resolver." + method + "() != kTfLiteOk) return kTfLiteError;\n";
  }
  return text + "  return kTfLiteOk;\n}\n\n";
}

std::string SourceStart(const std::string& name, const target::Target& target) {
  return Named(name, Banner(name, target) + "#include \"@name_micro.h\"\n\n");
}

}  // namespace

std::string MicroHeader(const report::Report& report) {
  const model::MicroArena& arena = *report.micro_arena;
  return Named(
      report.name,
      absl::StrCat(
          Banner(report.name, *report.target), kMicroPreamble, Define("MODEL_BYTES", report.file_bytes),
          "extern const unsigned char @name_model[@NAME_MODEL_BYTES];\n\n", CacheNotes(),
          "/* The arena to give the interpreter, in ", MemoryOf(*report.target, target::kArenaRegion),
          ": the tensors, the variables that it places, and an\n * estimate of its own data with the reference "
          "kernels. Optimised CPU kernels may want more; arena_used_bytes() tells. */\n",
          Define("ARENA_TENSOR_BYTES", arena.tensor_bytes), OwnMacros(arena),
          Define("ARENA_BYTES",
                 "\\\n  (@NAME_ARENA_TENSOR_BYTES + @NAME_ARENA_VARIABLE_BYTES + @NAME_ARENA_RUNTIME_BYTES)"),
          FastMacro(report, target::WholeLines(report.region_bytes[target::kFastRegion])),
          InterfaceMacros(report, false), Resolver(report), "#endif\n"));
}

std::string MicroSource(const report::Report& report, ByteSpan model, const Sections& sections) {
  return SourceStart(report.name, *report.target) +
         ByteArray(Named(report.name, "const unsigned char @name_model[@NAME_MODEL_BYTES]"), model, sections.model);
}

std::string MicroHeader(const report::Linked& linked, const JoinedFiles& files) {
  const target::Target& target = *linked.models.front()->target;
  std::string total = "(@NAME_ARENA_TENSOR_BYTES";
  std::string models;
  for (size_t m = 0; m < linked.models.size(); ++m) {
    const report::Report& report = *linked.models[m];
    total += Named(report.name, " + \\\n   @NAME_ARENA_VARIABLE_BYTES + @NAME_ARENA_RUNTIME_BYTES");
    models += Named(linked.name, report.name,
                    absl::StrCat("/* ---- ", Quoted(report.name),
                                 " ---- */\n\nconstexpr const unsigned char* @name_model = @whole_models + ",
                                 files.starts[m], ";\n\n/* Its interpreter's share of the arena. */\n",
                                 OwnMacros(*report.micro_arena), InterfaceMacros(report, false), Resolver(report)));
  }
  // One that needs its fast memory speaks for all.
  const report::Report* fastest = std::ranges::max(linked.models, {}, [](const report::Report* model) {
    const int64_t bytes = model->region_bytes[target::kFastRegion];
    return std::pair(bytes > 0 && model->fast_fallback_bytes == 0, bytes);
  });
  return Named(linked.name,
               absl::StrCat(Banner(linked.name, target), kMicroPreamble, Define("MODELS_BYTES", files.bytes.size()),
                            "extern const unsigned char @name_models[@NAME_MODELS_BYTES];\n\n", CacheNotes(),
                            "/* The one arena, in ", MemoryOf(target, target::kArenaRegion),
                            R"(. Make one tflite::MicroAllocator of it, give that to every interpreter, and call
 * each one's AllocateTensors before any other use. The tensors' part is shared: of it, only kept tensors outlast another
 * model's Invoke. Optimised CPU kernels may want more than the interpreters' shares; AllocateTensors then fails. */
)",
                            Define("ARENA_TENSOR_BYTES", linked.use.arena_bytes),
                            Define("ARENA_BYTES", "\\\n  " + total + ")"), FastMacro(*fastest, linked.use.fast_bytes),
                            "\n")) +
         models + "#endif\n";
}

std::string MicroSource(const report::Linked& linked, const JoinedFiles& files, const Sections& sections) {
  return SourceStart(linked.name, *linked.models.front()->target) +
         ByteArray(Named(linked.name, "const unsigned char @name_models[@NAME_MODELS_BYTES]"), files.bytes,
                   sections.model);
}

}  // namespace markeb::emit

#include "emit/firmware.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "report/text.h"
#include "support/math.h"
#include "target/config.h"

namespace markeb::emit {
namespace {

// In the templates below, @name is the model's identifier and @NAME the same in capitals.
std::string Named(const report::Report& report, const std::string& text) {
  const std::string name = report::Identifier(report.name);
  return absl::StrReplaceAll(text, {{"@name", name}, {"@NAME", absl::AsciiStrToUpper(name)}});
}

// A literal in which Named finds nothing to replace.
std::string Quoted(const std::string& text) { return absl::StrReplaceAll(report::CLiteral(text), {{"@", "\\100"}}); }

std::string Banner(const report::Report& report) {
  const target::Target& target = *report.target;
  return safe::StrFormat("/* Made by markeb; do not edit. %s for %s,\n * system %s, memory mode %s. */\n",
                         Quoted(report.name), target.npu.name, Quoted(target.system_config),
                         Quoted(target.memory_mode));
}

std::string Define(const std::string& name, const absl::AlphaNum& value) {
  return absl::StrCat("#define @NAME_", name, " ", value, "\n");
}

int64_t WholeLines(int64_t bytes) { return RoundUp(bytes, target::kCacheLineBytes); }

std::string CacheNotes() {
  return R"(/* Start all memory that the NPU writes at a multiple of this, the cache line; the sizes below are multiples too. With
 * a data cache, the firmware must clean that memory before each inference, and give the driver an
 * ethosu_invalidate_dcache that invalidates it afterwards. */
)" + Define("ALIGNMENT", target::kCacheLineBytes) +
         "\n";
}

std::string ElementType(const std::string& type) {
  if (type == "float32") return "float";
  if (type == "float64") return "double";
  if (type == "float16" || type == "bfloat16") return "uint16_t";
  const bool whole_bytes =
      type.ends_with("int8") || type.ends_with("int16") || type.ends_with("int32") || type.ends_with("int64");
  return whole_bytes ? type + "_t" : "uint8_t";
}

// Nine digits give a float back exactly.
std::string FloatLiteral(float value) { return safe::StrFormat("%.8ef", std::isfinite(value) ? value : 0.0f); }

std::string TensorMacros(const std::string& prefix, const model::Tensor& tensor) {
  std::string text = absl::StrCat(
      "\n", Define(prefix + "_NAME", Quoted(tensor.name)), Define(prefix + "_TYPE", ElementType(NameOf(tensor.type))),
      Define(prefix + "_RANK", tensor.shape.size()),
      Define(prefix + "_SHAPE", "{" + (tensor.shape.empty() ? "1" : absl::StrJoin(tensor.shape, ", ")) + "}"),
      Define(prefix + "_BYTES", tensor.ByteSize()));
  if (tensor.quantization.scales.size() != 1) return text;
  return absl::StrCat(text, Define(prefix + "_SCALE", "(" + FloatLiteral(tensor.quantization.scales[0]) + ")"),
                      Define(prefix + "_ZERO_POINT", absl::StrCat("(", tensor.quantization.zero_point(), ")")));
}

std::string InterfaceMacros(const report::Report& report, bool with_places) {
  std::string text = "\n/* real value = SCALE * (element - ZERO_POINT). */\n" +
                     Define("INPUT_COUNT", report.inputs.size()) + Define("OUTPUT_COUNT", report.outputs.size());
  for (const auto& [role, tensors] : {std::pair("INPUT", &report.inputs), std::pair("OUTPUT", &report.outputs)}) {
    for (size_t i = 0; i < tensors->size(); ++i) {
      const std::string prefix = absl::StrCat(role, i);
      const model::Tensor& tensor = (*tensors)[i];
      text += TensorMacros(prefix, tensor);
      if (with_places) text += Define(prefix + "_REGION", tensor.region) + Define(prefix + "_OFFSET", tensor.offset);
    }
  }
  return text;
}

// `declaration` is what stands before the attributes, such as "static const uint8_t data[12]".
std::string ByteArray(const report::Report& report, const std::string& declaration, ByteSpan bytes,
                      const std::string& section) {
  constexpr size_t kPerLine = 16;
  constexpr char kDigits[] = "0123456789abcdef";
  std::string text = Named(report, declaration) +
                     safe::StrFormat(" __attribute__((aligned(%d)", target::kCacheLineBytes) +
                     (section.empty() ? "" : ", section(\"" + section + "\")") + ")) = {";
  text.reserve(text.size() + bytes.size() * 6);
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i % kPerLine == 0) text += "\n  ";
    text += {'0', 'x', kDigits[bytes[i] >> 4], kDigits[bytes[i] & 15], ','};
  }
  return text += "\n};\n\n";
}

// The writable regions that the model uses, with their names in the generated code.
struct BareRegion {
  int number;
  const char* parameter;
  const char* macro;
};

std::vector<BareRegion> BareRegions(const report::Report& report) {
  std::vector<BareRegion> regions = {{target::kArenaRegion, "arena", "ARENA_BYTES"},
                                     {target::kFastRegion, "fast", "FAST_BYTES"},
                                     {target::kInputRegion, "inputs", "INPUT_REGION_BYTES"},
                                     {target::kOutputRegion, "outputs", "OUTPUT_REGION_BYTES"}};
  // The signature follows the options, not the plan: a fast region that is not used this time keeps its parameter.
  const bool separate = report.region_bytes[target::kOutputRegion] > 0;
  std::erase_if(regions, [&](const BareRegion& region) {
    return region.number == target::kFastRegion ? !report.target->HasFastRegion()
                                                : region.number > target::kFastRegion && !separate;
  });
  return regions;
}

std::string InvokeSignature(const report::Report& report) {
  std::string text = "int @name_invoke(struct ethosu_driver* driver";
  for (const BareRegion& region : BareRegions(report)) absl::StrAppend(&text, ", void* ", region.parameter);
  return text + ")";
}

std::string ResetBody(const report::Report& report) {
  std::string text = report.variables.empty() ? "  (void)arena;\n" : "";
  for (const model::Tensor& variable : report.variables) {
    safe::StrAppendFormat(&text, "  for (size_t i = %d; i < %d; ++i) ((uint8_t*)arena)[i] = %d;\n", variable.offset,
                          variable.offset + variable.ByteSize(), variable.InitialByte());
  }
  return text;
}

const char* FastMemoryNote(const report::Report& report) {
  if (report.region_bytes[target::kFastRegion] == 0) return "This model uses none.";
  return report.fast_fallback_bytes > 0 ? "Without any, the model uses the arena and is slower."
                                        : "Without it, the results are wrong.";
}

}  // namespace

std::string MicroHeader(const report::Report& report) {
  const model::MicroArena& arena = *report.micro_arena;
  std::string text = Banner(report) + R"(#ifndef @NAME_MICRO_H_
#define @NAME_MICRO_H_

#include <stdint.h>

#include "tensorflow/lite/micro/micro_mutable_op_resolver.h"

)";
  absl::StrAppend(
      &text, Define("MODEL_BYTES", report.file_bytes), "extern const unsigned char @name_model[@NAME_MODEL_BYTES];\n\n",
      CacheNotes(), "/* The arena to give the interpreter, in ",
      target::NameOf(report.target->memories[report.target->arena_port].kind),
      ": the tensors, the variables that it places, and an\n * estimate of its own data with the reference "
      "kernels. Optimised CPU kernels may want more; arena_used_bytes() tells. */\n",
      Define("ARENA_TENSOR_BYTES", arena.tensor_bytes), Define("ARENA_VARIABLE_BYTES", arena.variable_bytes),
      Define("ARENA_RUNTIME_BYTES",
             safe::StrFormat("(sizeof(void*) > 4 ? %d : %d)", arena.runtime_bytes_64_bit, arena.runtime_bytes)),
      Define("ARENA_BYTES",
             "\\\n  (@NAME_ARENA_TENSOR_BYTES + @NAME_ARENA_VARIABLE_BYTES + @NAME_ARENA_RUNTIME_BYTES)"),
      "/* The fast memory to give ethosu_init. ", FastMemoryNote(report), " */\n",
      Define("FAST_BYTES", WholeLines(report.region_bytes[target::kFastRegion])), InterfaceMacros(report, false));
  safe::StrAppendFormat(&text, "\nusing @name_op_resolver = tflite::MicroMutableOpResolver<%d>;\n\n",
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
  return Named(report, text + "  return kTfLiteOk;\n}\n\n#endif\n");
}

std::string MicroSource(const report::Report& report, ByteSpan model, const std::string& section) {
  return Named(report, Banner(report) + "#include \"@name_micro.h\"\n\n") +
         ByteArray(report, "const unsigned char @name_model[@NAME_MODEL_BYTES]", model, section);
}

std::string BareHeader(const report::Report& report) {
  std::string text = Banner(report) + R"(#ifndef @NAME_BARE_H_
#define @NAME_BARE_H_

#include <stdint.h>

)" + CacheNotes() + "/* The memory that @name_invoke takes. */\n";
  for (const BareRegion& region : BareRegions(report)) {
    absl::StrAppend(
        &text, Define(region.macro,
                      safe::StrFormat(
                          "%d /* Region %d, in %s. */", WholeLines(report.region_bytes[region.number]), region.number,
                          target::NameOf(report.target->memories[report.target->PortOf(region.number)].kind))));
  }
  absl::StrAppend(&text, InterfaceMacros(report, true), R"(
#ifdef __cplusplus
extern "C" {
#endif

struct ethosu_driver;

/* Sets the model's state, if it has any, to its start. Call it before the first inference. */
void @name_reset(void* arena);

/* Runs one inference and returns the driver's result, which is 0 on success. First write each input at its offset;
 * the run may destroy it. The arena must keep its content between calls if the model has state. */
)",
                  InvokeSignature(report), R"(;

#ifdef __cplusplus
}
#endif

#endif
)");
  return Named(report, text);
}

std::string BareSource(const report::Report& report, const std::string& section) {
  const std::vector<BareRegion> regions = BareRegions(report);
  // An older driver with fast memory reads three bases whatever their count, and takes a null one for all of memory.
  // So a region that is unused, and whose pointer may be null, repeats the arena's first line.
  std::vector<std::string> bases(std::max(regions.back().number, target::kFastRegion) + 1, "(uintptr_t)arena");
  std::vector<std::string> sizes(bases.size(), "@NAME_ALIGNMENT");
  bases[0] = "(uintptr_t)@name_constants";
  sizes[0] = "sizeof @name_constants";
  std::string unused;
  for (const BareRegion& region : regions) {
    if (report.region_bytes[region.number] == 0) {
      absl::StrAppend(&unused, "  (void)", region.parameter, ";\n");
      continue;
    }
    bases[region.number] = absl::StrCat("(uintptr_t)", region.parameter);
    sizes[region.number] = absl::StrCat("@NAME_", region.macro);
  }
  const std::string functions = safe::StrFormat(R"(void @name_reset(void* arena) {
%s}

%s {
  uint64_t bases[] = {%s};
  size_t sizes[] = {%s};
%s  return ethosu_invoke_v3(driver, @name_commands, (int)sizeof @name_commands, bases, sizes, %d, NULL);
}
)",
                                                ResetBody(report), InvokeSignature(report), absl::StrJoin(bases, ", "),
                                                absl::StrJoin(sizes, ", "), unused, bases.size());
  return absl::StrCat(
      Named(report,
            Banner(report) + "#include \"@name_bare.h\"\n\n#include <stddef.h>\n\n#include \"ethosu_driver.h\"\n\n"),
      ByteArray(report, "static const uint8_t @name_commands[]", report.streams.front().bytes, section),
      ByteArray(report,
                safe::StrFormat("static const uint8_t @name_constants[%d]", WholeLines(std::ssize(report.constants))),
                report.constants, section),
      Named(report, functions));
}

}  // namespace markeb::emit

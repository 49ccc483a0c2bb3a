#include "emit/c_text.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "report/text.h"
#include "target/config.h"

namespace markeb::emit {
namespace {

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

// It has no OFFSET, so that code which copies a whole image there does not compile.
std::string BandMacros(const std::string& prefix, const model::Tensor& image, const model::Bands& bands) {
  return Define(prefix + "_BAND_OFFSET", image.offset) + Define(prefix + "_BAND_ROWS", bands.rows) +
         Define(prefix + "_BAND_BYTES", bands.size_bytes) +
         Define(prefix + "_LAST_BAND_BYTES", image.ByteSize() - (bands.count - 1) * bands.size_bytes) +
         Define("BAND_COUNT", bands.count);
}

}  // namespace

std::string Named(const std::string& whole, const std::string& model, const std::string& text) {
  const std::string all = report::Identifier(whole);
  const std::string own = report::Identifier(model);
  return absl::StrReplaceAll(
      text,
      {{"@name", own}, {"@NAME", absl::AsciiStrToUpper(own)}, {"@whole", all}, {"@WHOLE", absl::AsciiStrToUpper(all)}});
}

std::string Quoted(const std::string& text) { return absl::StrReplaceAll(report::CLiteral(text), {{"@", "\\100"}}); }

std::string Banner(const std::string& name, const target::Target& target) {
  return safe::StrFormat("/* Made by markeb; do not edit. %s for %s,\n * system %s, memory mode %s. */\n", Quoted(name),
                         target.npu.name, Quoted(target.system_config), Quoted(target.memory_mode));
}

std::string Define(const std::string& name, const absl::AlphaNum& value) {
  return absl::StrCat("#define @NAME_", name, " ", value, "\n");
}

std::string CacheNotes() {
  return R"(/* Start all memory that the NPU writes at a multiple of this, the cache line; the sizes below are multiples too. With
 * a data cache, the firmware must clean that memory before each inference, and give the driver an
 * ethosu_invalidate_dcache that invalidates it afterwards. */
)" + Define("ALIGNMENT", target::kCacheLineBytes) +
         "\n";
}

const char* MemoryOf(const target::Target& target, int region) {
  return target::NameOf(target.memories[target.PortOf(region)].kind);
}

std::string InterfaceMacros(const report::Report& report, bool with_places) {
  std::string text = "\n/* real value = SCALE * (element - ZERO_POINT). */\n" +
                     Define("INPUT_COUNT", report.inputs.size()) + Define("OUTPUT_COUNT", report.outputs.size());
  for (const auto& [role, tensors] : {std::pair("INPUT", &report.inputs), std::pair("OUTPUT", &report.outputs)}) {
    for (size_t i = 0; i < tensors->size(); ++i) {
      const std::string prefix = absl::StrCat(role, i);
      const model::Tensor& tensor = (*tensors)[i];
      text += TensorMacros(prefix, tensor);
      if (!with_places) continue;
      const bool is_banded = report.bands && &tensor == &report.inputs[report.bands->input];
      text += Define(prefix + "_REGION", tensor.region) +
              (is_banded ? BandMacros(prefix, tensor, *report.bands) : Define(prefix + "_OFFSET", tensor.offset));
    }
  }
  return text;
}

std::string ByteArray(const std::string& declaration, ByteSpan bytes, const std::string& section) {
  constexpr size_t kPerLine = 16;
  constexpr char kDigits[] = "0123456789abcdef";
  std::string text = declaration + safe::StrFormat(" __attribute__((aligned(%d)", target::kCacheLineBytes) +
                     (section.empty() ? "" : ", section(\"" + section + "\")") + ")) = {";
  text.reserve(text.size() + bytes.size() * 6);
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i % kPerLine == 0) text += "\n  ";
    text += {'0', 'x', kDigits[bytes[i] >> 4], kDigits[bytes[i] & 15], ','};
  }
  return text += "\n};\n\n";
}

}  // namespace markeb::emit

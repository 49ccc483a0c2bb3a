#include "formats/tflite/micro/resolver.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/ascii.h"
#include "formats/tflite/file/operator_table.h"

namespace markeb::tflite {
namespace {

// The custom operators whose codes are "Signal" and one of these.
// clang-format off
constexpr std::string_view kSignalKinds[] = {
    "Delay", "Energy", "FftAutoScale", "FilterBank", "FilterBankLog", "FilterBankSpectralSubtraction",
    "FilterBankSquareRoot", "Framer", "Irfft", "OverlapAdd", "PCAN", "Rfft", "Stacker", "Window"};
// clang-format on

struct IrregularKind {
  const char* kind;
  bool custom;
  const char* method;
};

constexpr IrregularKind kIrregularKinds[] = {
    {"BATCH_MATMUL", false, "AddBatchMatMul"},
    {"CUMSUM", false, "AddCumSum"},
    {"PADV2", false, "AddPadV2"},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", false, "AddUnidirectionalSequenceLSTM"},
    {"ethos-u", true, "AddEthosU"},
    {"BasicClassifier", true, "AddBasicClassifier"},
    {"CIRCULAR_BUFFER", true, "AddCircularBuffer"},
    {"TFLM_DECODE", true, "AddDecode"},
    {"TFLite_Detection_PostProcess", true, "AddDetectionPostprocess"},
};

}  // namespace

std::string ResolverMethod(const std::string& kind, bool custom) {
  for (const IrregularKind& entry : kIrregularKinds) {
    if (kind == entry.kind && custom == entry.custom) return entry.method;
  }
  if (custom) {
    const std::string rest = kind.starts_with("Signal") ? kind.substr(6) : "";
    return std::ranges::count(kSignalKinds, rest) > 0 ? "Add" + rest : "";
  }
  const std::optional<Builtin> code = FindBuiltin(kind);
  if (!code || RowOf(*code).micro.data.empty()) return "";
  // The method follows from the name: CONV_2D is added by AddConv2D.
  std::string method = "Add";
  char before = '_';
  for (char c : kind) {
    if (c != '_') method += absl::ascii_isalpha(before) ? absl::ascii_tolower(c) : c;
    before = c;
  }
  return method;
}

}  // namespace markeb::tflite

#include "formats/tflite/micro/resolver.h"

#include <string_view>

#include "absl/strings/ascii.h"

namespace markeb::tflite {
namespace {

// Their methods follow from their names: CONV_2D is added by AddConv2D.
constexpr std::string_view kRegularKinds =
    " ABS ADD ADD_N ARG_MAX ARG_MIN ASSIGN_VARIABLE AVERAGE_POOL_2D BATCH_TO_SPACE_ND BROADCAST_ARGS BROADCAST_TO"
    " CALL_ONCE CAST CEIL CONCATENATION CONV_2D COS DEPTH_TO_SPACE DEPTHWISE_CONV_2D DEQUANTIZE DIV"
    " DYNAMIC_UPDATE_SLICE ELU EMBEDDING_LOOKUP EQUAL EXP EXPAND_DIMS FILL FLOOR FLOOR_DIV FLOOR_MOD FULLY_CONNECTED"
    " GATHER GATHER_ND GREATER GREATER_EQUAL HARD_SWISH IF L2_NORMALIZATION L2_POOL_2D LEAKY_RELU LESS LESS_EQUAL LOG"
    " LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGISTIC LOG_SOFTMAX MAXIMUM MAX_POOL_2D MEAN MINIMUM MIRROR_PAD MUL NEG"
    " NOT_EQUAL PACK PAD PRELU QUANTIZE READ_VARIABLE REDUCE_ALL REDUCE_MAX REDUCE_MIN RELU RELU6 RESHAPE"
    " RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 ROUND RSQRT SELECT_V2 SHAPE SIN SLICE SOFTMAX"
    " SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SPLIT_V SQRT SQUARE SQUARED_DIFFERENCE SQUEEZE STRIDED_SLICE SUB SUM SVDF"
    " TANH TRANSPOSE TRANSPOSE_CONV UNPACK VAR_HANDLE WHILE ZEROS_LIKE ";

// The custom operators whose codes are "Signal" and one of these.
constexpr std::string_view kSignalKinds =
    " Delay Energy FftAutoScale FilterBank FilterBankLog FilterBankSpectralSubtraction FilterBankSquareRoot Framer"
    " Irfft OverlapAdd PCAN Rfft Stacker Window ";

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

bool Lists(std::string_view list, const std::string& word) {
  return word.find(' ') == std::string::npos && list.find(" " + word + " ") != std::string_view::npos;
}

}  // namespace

std::string ResolverMethod(const std::string& kind, bool custom) {
  for (const IrregularKind& entry : kIrregularKinds) {
    if (kind == entry.kind && custom == entry.custom) return entry.method;
  }
  if (custom) {
    const std::string rest = kind.starts_with("Signal") ? kind.substr(6) : "";
    return Lists(kSignalKinds, rest) ? "Add" + rest : "";
  }
  if (!Lists(kRegularKinds, kind)) return "";
  std::string method = "Add";
  char before = '_';
  for (char c : kind) {
    if (c != '_') method += absl::ascii_isalpha(before) ? absl::ascii_tolower(c) : c;
    before = c;
  }
  return method;
}

}  // namespace markeb::tflite

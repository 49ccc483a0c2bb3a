#include "formats/tflite/file/options.h"

#include "formats/tflite/file/operator_table.h"

namespace markeb::tflite {
namespace {

Status CheckOptionRanges(const Options& options) {
  const std::pair<const char*, int32_t> sizes[] = {
      {"stride_h", options.stride_h},     {"stride_w", options.stride_w},      {"dilation_h", options.dilation_h},
      {"dilation_w", options.dilation_w}, {"filter_height", options.filter_h}, {"filter_width", options.filter_w}};
  for (const auto& [name, value] : sizes) {
    if (value < 1) return InvalidModel("%s is %d; it must be at least 1", name, value);
  }
  if (options.padding > Padding::kValid) {
    return InvalidModel("padding is %d; it must be SAME (0) or VALID (1)", static_cast<int>(options.padding));
  }
  if (options.activation > Activation::kSignBit) {
    return InvalidModel("its fused activation is %d, which TFLite does not define",
                        static_cast<int>(options.activation));
  }
  return OkStatus();
}

}  // namespace

StatusOr<Options> DecodeOptions(Builtin code, uint8_t type, const void* table) {
  const OptionsTable& expected = RowOf(code).options;
  if (expected.read == nullptr) return Options();
  // The run-times ignore a table of the wrong type, and zero the options where there is none.
  if (type != expected.type || table == nullptr) {
    if (expected.required) return InvalidModel("its options are missing, and they have no usable default");
    return Options{.pot_scale_int16 = false};
  }
  Options options = expected.read(table);
  MARKEB_RETURN_IF_ERROR(CheckOptionRanges(options));
  return options;
}

Status CheckOptionsAreKnown(const Operator& op) {
  if (!op.options.unknown_field) return OkStatus();
  return Unsupported("its options set field %d, which markeb does not know; convert without it, or update markeb",
                     *op.options.unknown_field);
}

}  // namespace markeb::tflite

// The operators that keep state in a variable tensor.
#include <cmath>

#include "formats/tflite/reference/products.h"

namespace markeb::reference {
namespace {

namespace lstm_slot = tflite::lstm_slot;

// One of the two matrix products of a gate. The result is an int16 with 12 fraction bits.
struct GateProduct {
  std::vector<int16_t> weights;
  SumScaler scale;

  static StatusOr<GateProduct> Make(const Tensor& input, const Tensor& weights, const Tensor* bias) {
    const Affine output{1.0f / 4096, 0, kInt16Limits};
    const SumRounding rounding = input.type == TensorType::kInt16 ? SumRounding::kWide : SumRounding::kTwice;
    GateProduct product;
    MARKEB_ASSIGN_OR_RETURN(product.weights, Centred(weights, weights.shape[1]));
    MARKEB_ASSIGN_OR_RETURN(product.scale,
                            SumScaler::Make(input, weights, bias, weights.shape[0], output, kInt16Limits, rounding));
    return product;
  }

  int32_t operator()(const Call& call, std::span<const int16_t> row, int64_t cell) const {
    return scale(call, Dot(row.data(), &weights[cell * row.size()], std::ssize(row)), cell);
  }
};

// TFLite Micro's kernel has all four gates, and no peepholes, projection or normalisation.
Status CheckPlainLstm(const Call& call) {
  for (size_t slot = 0; slot < lstm_slot::kCount; ++slot) {
    if (call.has(slot) != lstm_slot::IsPlain(slot)) return Unsupported("there is a kernel only for the plain LSTM");
  }
  const TensorType type = call.out().type;
  if (call.in(0).type != type || call.in(lstm_slot::kHidden).type != type ||
      call.in(lstm_slot::kCell).type != TensorType::kInt16 || call.options.activation != tflite::Activation::kTanh) {
    return NoKernel(call);
  }
  return OkStatus();
}

// The steps from the gates' sums to the new cell and hidden values.
class CellUpdate {
 public:
  CellUpdate(const Affine& cell, const Affine& hidden, float clip)
      : hidden_(hidden),
        forget_(Factor::Of(0x1p-15)),
        remember_(Factor::Of(0x1p-30 / cell.scale)),
        emit_(Factor::Of(0x1p-30 / hidden.scale)),
        tanh_bits_(std::clamp(static_cast<int>(std::lround(std::log2(cell.scale))) + 12, -30, 14)) {
    const auto most = static_cast<int64_t>(clip > 0 ? std::min(static_cast<double>(clip) / cell.scale, 32767.0) : 0);
    if (clip > 0) cell_limits_ = {-most, most};
  }

  // `sums` are those of the input, forget, cell and output gates. Returns the hidden value.
  int32_t operator()(const int32_t (&sums)[4], int32_t& cell) const {
    const int32_t kept = kInt16Limits.Clamp(forget_.Scale(CurveLogistic(3 * sums[1]) * cell));
    const int32_t added = kInt16Limits.Clamp(remember_.Scale(CurveLogistic(3 * sums[0]) * CurveTanh(3 * sums[2])));
    cell = cell_limits_.Clamp(kept + added);
    const int32_t argument =
        tanh_bits_ >= 0 ? 3 * cell * (1 << tanh_bits_) : (3 * cell + (1 << (-tanh_bits_ - 1))) >> -tanh_bits_;
    return hidden_.limits.Clamp(int64_t{emit_.Scale(CurveTanh(argument) * CurveLogistic(3 * sums[3]))} + hidden_.zero);
  }

 private:
  Affine hidden_;
  Factor forget_;
  Factor remember_;
  Factor emit_;
  int tanh_bits_;
  Limits cell_limits_ = kInt16Limits;
};

}  // namespace

Output Lstm(const Call& call) {
  MARKEB_RETURN_IF_ERROR(CheckPlainLstm(call));
  const Tensor& state = call.in(lstm_slot::kHidden);
  MARKEB_ASSIGN_OR_RETURN(const Affine hidden_affine, AffineOf(state));
  MARKEB_ASSIGN_OR_RETURN(const Affine cell_affine, AffineOf(call.in(lstm_slot::kCell)));
  GateProduct from_input[4];
  GateProduct from_hidden[4];
  for (size_t gate = 0; gate < 4; ++gate) {
    MARKEB_ASSIGN_OR_RETURN(from_input[gate], GateProduct::Make(call.in(0), call.in(lstm_slot::kInputWeights + gate),
                                                                &call.in(lstm_slot::kBiases + gate)));
    MARKEB_ASSIGN_OR_RETURN(from_hidden[gate],
                            GateProduct::Make(state, call.in(lstm_slot::kStateWeights + gate), nullptr));
  }
  const Shape& shape = call.shape(0);
  const int64_t units = call.out().shape[2];
  MARKEB_ASSIGN_OR_RETURN(const std::vector<int16_t> inputs, Centred(call.in(0), shape[2]));
  const CellUpdate update(cell_affine, hidden_affine, call.options.cell_clip);
  Ints hidden = IntsOf(state);
  Ints cells = IntsOf(call.in(lstm_slot::kCell));
  Ints results;
  std::vector<int16_t> previous(PaddedLength(units));
  // In either order of time and batch, each sequence's steps come in order.
  for (int64_t row = 0; row < shape[0] * shape[1]; ++row) {
    if (row % 16 == 15) MARKEB_RETURN_IF_ERROR(call.context.Progress("run", 0));
    const int64_t first = (call.options.time_major ? row % shape[1] : row / shape[1]) * units;
    const std::span<const int16_t> input =
        std::span(inputs).subspan(row * PaddedLength(shape[2]), PaddedLength(shape[2]));
    for (int64_t unit = 0; unit < units; ++unit)
      previous[unit] = static_cast<int16_t>(hidden[first + unit] - hidden_affine.zero);
    for (int64_t unit = 0; unit < units; ++unit) {
      int32_t sums[4];
      for (size_t gate = 0; gate < 4; ++gate)
        sums[gate] = kInt16Limits.Clamp(from_input[gate](call, input, unit) + from_hidden[gate](call, previous, unit));
      results.push_back(hidden[first + unit] = update(sums, cells[first + unit]));
    }
  }
  call.result.states.emplace_back(lstm_slot::kHidden, BytesOf(hidden, state.type));
  call.result.states.emplace_back(lstm_slot::kCell, BytesOf(cells, TensorType::kInt16));
  return BytesOf(results, call.out().type);
}

// Each filter keeps a history of its product with the input, and weighs that history over time.
Output Svdf(const Call& call) {
  constexpr int kHistorySlot = 4;
  const Tensor& state = call.in(kHistorySlot);
  if (call.in(0).type != TensorType::kInt8 || call.in(1).type != TensorType::kInt8 ||
      call.out().type != TensorType::kInt8 || !IsQuantizedType(state.type) || call.in(2).type != state.type ||
      (call.has(3) && call.in(3).type != TensorType::kInt32)) {
    return NoKernel(call);
  }
  MARKEB_ASSIGN_OR_RETURN(const Affine in, AffineOf(call.in(0)));
  MARKEB_ASSIGN_OR_RETURN(const Affine kept, AffineOf(state));
  MARKEB_ASSIGN_OR_RETURN(const Affine out, AffineOf(call.out()));
  const Factor to_history = Factor::Of(static_cast<double>(in.scale) * call.in(1).quantization.scale() / kept.scale);
  const Factor to_output = Factor::Of(static_cast<double>(kept.scale) * call.in(2).quantization.scale() / out.scale);
  const int64_t filters = call.shape(1)[0];
  const int64_t depth = call.shape(1)[1];
  const int64_t memory = call.shape(2)[1];
  const Ints inputs = IntsOf(call.in(0));
  const Ints feature_weights = IntsOf(call.in(1));
  const Ints time_weights = IntsOf(call.in(2));
  const Ints biases = call.has(3) ? IntsOf(call.in(3)) : Ints(filters);
  Ints history = IntsOf(state);
  std::rotate(history.begin(), history.begin() + 1, history.end());
  std::vector<int64_t> sums(call.out().ElementCount());
  for (int64_t line = 0; line < call.shape(0)[0] * filters; ++line) {
    const int64_t filter = line % filters;
    int64_t feature = 0;
    for (int64_t i = 0; i < depth; ++i)
      feature += int64_t{feature_weights[filter * depth + i]} * (inputs[line / filters * depth + i] - in.zero);
    // The zero point is added after the clamp, and wraps.
    const int32_t newest = kept.limits.Clamp(call.Scale(to_history, feature)) + kept.zero;
    history[(line + 1) * memory - 1] =
        state.type == TensorType::kInt16 ? static_cast<int16_t>(newest) : static_cast<int8_t>(newest);
    for (int64_t i = 0; i < memory; ++i)
      sums[line / call.options.count] +=
          int64_t{time_weights[filter * memory + i]} * (history[line * memory + i] - kept.zero);
  }
  Ints results;
  for (size_t i = 0; i < sums.size(); ++i) {
    const auto unit = static_cast<int32_t>(i % call.out().shape[1]);
    const int32_t scaled = call.Scale(to_output, sums[i] + biases[unit]);
    if (call.kernel_options.on_sums) ReportSum(call, {sums[i], biases[unit], scaled, unit});
    results.push_back(out.limits.Clamp(int64_t{scaled} + out.zero));
  }
  call.result.states.emplace_back(kHistorySlot, BytesOf(history, state.type));
  return BytesOf(results, TensorType::kInt8);
}

}  // namespace markeb::reference

// UNIDIRECTIONAL_SEQUENCE_LSTM, unrolled. The four gates share their products, which a leaner form cuts apart.
#include <algorithm>
#include <cmath>

#include "formats/tflite/file/operands.h"
#include "formats/tflite/import/filter.h"
#include "formats/tflite/import/operators.h"

namespace markeb::tflite {
namespace {

// The gates that take a sigmoid come first, so that one operation computes them all.
enum Gate : uint8_t { kInputGate, kForgetGate, kOutputGate, kCellGate };
constexpr size_t kGateSlots[] = {0, 1, 3, 2};

constexpr DataType kGateType = DataType::kInt16;
constexpr int64_t kMostSteps = 4096;
// The input's products are made for as many steps at once as fit this, since each batch reads the weights again.
constexpr int64_t kInputProductBytes = 8192;

Status CheckPlainLstm(const PartBuilder& part) {
  for (size_t slot = 0; slot < lstm_slot::kCount; ++slot) {
    if (part.has_input(slot) == lstm_slot::IsPlain(slot)) continue;
    const char* feature = lstm_slot::IsPlain(slot) ? "coupled gates" : "peepholes";
    if (slot >= lstm_slot::kProjection)
      feature = slot < lstm_slot::kNormalisation ? "a projection" : "layer normalisation";
    return Unsupported("it has %s, as TFLite Micro's LSTM may not; use a plain LSTM", feature);
  }
  if (part.options.activation != Activation::kTanh) return Unsupported("its activation must be tanh; use that");
  if (part.input().is_variable) return Unsupported("its input is a variable; pass the sequence as an input");
  return OkStatus();
}

Status CheckState(const PartBuilder& part, size_t slot, TensorType type) {
  if (!part.input(slot).is_variable || part.input(slot).type != type ||
      part.op.inputs[lstm_slot::kHidden] == part.op.input(lstm_slot::kCell)) {
    return Unsupported("input %d must be a variable of %d %s values; convert the model with full integer quantisation",
                       slot, part.input(slot).ElementCount(), NameOf(type));
  }
  MARKEB_RETURN_IF_ERROR(CheckQuantized(part.input(slot)));
  return CheckSymmetricInt16(part.input(slot));
}

// The product of `input` with the four weight matrices from slot `first` on, in units of 2^-12.
StatusOr<ir::Conv> GateProduct(PartBuilder& part, size_t first, const Affine& input, int64_t depth, int64_t units) {
  const Precision precision = input.type == DataType::kInt16 ? Precision::kReduced : Precision::kTwoSteps;
  Filter gates{std::ssize(kGateSlots) * units, 1, 1, depth};
  for (size_t gate : kGateSlots) {
    const int bias = first == lstm_slot::kInputWeights ? part.op.input(lstm_slot::kBiases + gate) : kNoTensor;
    MARKEB_ASSIGN_OR_RETURN(
        const std::shared_ptr<const Filter> filter,
        ReadFilter(part, {part.op.input(first + gate), bias, {}, input, {kGateType, 0x1p-12f}, precision}));
    gates.values.insert(gates.values.end(), filter->values.begin(), filter->values.end());
    gates.biases.insert(gates.biases.end(), filter->biases.begin(), filter->biases.end());
    gates.scales.insert(gates.scales.end(), filter->scales.begin(), filter->scales.end());
  }
  return ir::Conv{.input_zero_point = input.zero_point,
                  .filter = std::make_shared<const Filter>(std::move(gates)),
                  .stage = {.rounding = RoundingOf(precision)}};
}

// Values are [1,1,batch,units].
struct LstmCell {
  // The products for the gates, side by side in the channels.
  ir::Conv of_input;
  ir::Conv of_state;
  OutputStage keep;
  OutputStage admit;
  OutputStage clip;
  OutputStage squash;
  OutputStage emit;
  ValueId hidden;
  ValueId cell;

  // The kernel saturates the sum to 16 bits, where the sigmoid is 11 and 32757 and tanh is already flat.
  static ValueId Activate(PartBuilder& part, ValueId of_input, ValueId of_state, bool tanh) {
    const OutputStage sigmoid{.scale = {3, 0}, .min = 11, .max = 32757, .lookup = Lookup::kSigmoid};
    return ir::AddPlain(part, Function::kAdd, of_input, of_state, kGateType,
                        tanh ? OutputStage{.scale = {3, 0}, .lookup = Lookup::kTanh} : sigmoid);
  }

  void Step(PartBuilder& part, ValueId input_products) {
    const int64_t units = part.shape(cell)[3];
    const ValueId state_products = part.AddConv(hidden, of_state, kGateType);
    const auto gates = [&](Gate first, int64_t count) {
      const ValueId lhs = part.AddAxisSlice(input_products, 3, first * units, count * units);
      return Activate(part, lhs, part.AddAxisSlice(state_products, 3, first * units, count * units),
                      first == kCellGate);
    };
    const ValueId sigmoids = gates(kInputGate, 3);
    const auto share = [&](Gate gate) { return part.AddAxisSlice(sigmoids, 3, gate * units, units); };
    const ValueId admitted_share = share(kInputGate);
    const ValueId admitted = ir::AddPlain(part, Function::kMul, gates(kCellGate, 1), admitted_share, kGateType, admit);
    const ValueId kept = ir::AddPlain(part, Function::kMul, share(kForgetGate), cell, kGateType, keep);
    cell = ir::AddPlain(part, Function::kAdd, kept, admitted, kGateType, clip);
    const ValueId emitted_share = share(kOutputGate);
    const ValueId squashed = part.AddConvert(cell, {.stage = squash}, kGateType);
    hidden = ir::AddPlain(part, Function::kMul, squashed, emitted_share, part.element(hidden), emit);
  }
};

StatusOr<LstmCell> MakeLstmCell(PartBuilder& part, int64_t batch, int64_t units) {
  MARKEB_RETURN_IF_ERROR(CheckState(part, lstm_slot::kHidden, part.input().type));
  MARKEB_RETURN_IF_ERROR(CheckState(part, lstm_slot::kCell, TensorType::kInt16));
  const Affine hidden = AffineOf(part.input(lstm_slot::kHidden));
  const Affine cell = AffineOf(part.input(lstm_slot::kCell));
  const auto power = static_cast<int32_t>(std::lround(std::log2(double{cell.scale})));
  if (power < -30 || power > 0) {
    return Unsupported("its cell scale is %g and must be from 2^-30 to 1; calibrate the model again", cell.scale);
  }
  LstmCell lstm;
  MARKEB_ASSIGN_OR_RETURN(
      lstm.of_input, GateProduct(part, lstm_slot::kInputWeights, AffineOf(part.input()), part.input().shape[2], units));
  MARKEB_ASSIGN_OR_RETURN(lstm.of_state, GateProduct(part, lstm_slot::kStateWeights, hidden, units, units));
  // For the product of two gates, each in Q15.
  const auto product_into = [&](const Affine& output) {
    constexpr int64_t kReach = (int64_t{1} << 30) - 1;
    part.RequireHeadroom(0x1p-30 / output.scale, -kReach, kReach);
    return part.StageFor(0x1p-30 / output.scale, output);
  };
  lstm.keep = part.StageFor(0x1p-15, cell);
  lstm.admit = product_into(cell);
  if (part.options.cell_clip > 0) {
    lstm.clip.max = static_cast<int64_t>(std::min(double{part.options.cell_clip} / cell.scale, 32767.0));
    lstm.clip.min = -lstm.clip.max;
  }
  lstm.squash = {.scale = {3U << std::max(power + 12, 0), std::max(-power - 12, 0)}, .lookup = Lookup::kTanh};
  lstm.emit = product_into(hidden);
  lstm.hidden = part.AddReshape(part.Read(lstm_slot::kHidden), {1, 1, batch, units});
  lstm.cell = part.AddReshape(part.Read(lstm_slot::kCell), {1, 1, batch, units});
  return lstm;
}

}  // namespace

Status ImportLstm(PartBuilder& part) {
  MARKEB_RETURN_IF_ERROR(CheckPlainLstm(part));
  const Dims& shape = part.input().shape;
  const bool time_major = part.options.time_major;
  const int64_t steps = shape[time_major ? 0 : 1];
  const int64_t batch = shape[time_major ? 1 : 0];
  const int64_t units = part.output().shape[2];
  if (steps > kMostSteps) {
    return Unsupported("it has %d time steps and may have %d; feed the sequence in parts", steps, kMostSteps);
  }
  MARKEB_ASSIGN_OR_RETURN(LstmCell lstm, MakeLstmCell(part, batch, units));

  // Time runs along H if it is the major axis or there is one sequence, else along W.
  const size_t time_axis = time_major || batch == 1 ? 1 : 2;
  const auto sequence = [&](int64_t count, int64_t depth) {
    return time_axis == 1 ? Dims{1, count, batch, depth} : Dims{1, batch, count, depth};
  };
  const ValueId x = part.AddReshape(part.Read(), sequence(steps, shape[2]));
  const int64_t at_once = std::max<int64_t>(kInputProductBytes / (batch * 4 * units * SizeOf(kGateType)), 1);
  std::vector<ValueId> outputs;
  for (int64_t first = 0; first < steps; first += at_once) {
    const int64_t count = std::min(at_once, steps - first);
    const ValueId chunk = part.AddConv(part.AddAxisSlice(x, time_axis, first, count), lstm.of_input, kGateType);
    for (int64_t step = 0; step < count; ++step) {
      const Dims one_step{1, 1, batch, part.shape(chunk)[3]};
      lstm.Step(part, part.AddReshape(part.AddAxisSlice(chunk, time_axis, step, 1), one_step));
      outputs.push_back(part.AddReshape(lstm.hidden, sequence(1, units)));
    }
  }
  const ValueId result = part.AddConcat(std::move(outputs), time_axis);
  for (const auto& [slot, state] :
       {std::pair(lstm_slot::kHidden, lstm.hidden), std::pair(lstm_slot::kCell, lstm.cell)}) {
    const ValueId variable = part.Read(slot);
    part.AddAssign(variable, part.AddReshape(state, part.input(slot).shape));
  }
  return part.Write(result);
}

}  // namespace markeb::tflite

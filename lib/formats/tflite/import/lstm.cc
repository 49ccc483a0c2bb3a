// UNIDIRECTIONAL_SEQUENCE_LSTM, unrolled. For speed the four gates share their products; for size they take turns.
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

Status CheckPlainLstm(const Site& site) {
  for (size_t slot = 0; slot < lstm_slot::kCount; ++slot) {
    if (site.has_input(slot) == lstm_slot::IsPlain(slot)) continue;
    const char* feature = lstm_slot::IsPlain(slot) ? "coupled gates" : "peepholes";
    if (slot >= lstm_slot::kProjection)
      feature = slot < lstm_slot::kNormalisation ? "a projection" : "layer normalisation";
    return Unsupported("it has %s, as TFLite Micro's LSTM may not; use a plain LSTM", feature);
  }
  if (site.options.activation != Activation::kTanh) return Unsupported("its activation must be tanh; use that");
  if (site.input().is_variable) return Unsupported("its input is a variable; pass the sequence as an input");
  return OkStatus();
}

Status CheckState(const Site& site, size_t slot, TensorType type) {
  if (!site.input(slot).is_variable || site.input(slot).type != type ||
      site.op.inputs[lstm_slot::kHidden] == site.op.input(lstm_slot::kCell)) {
    return Unsupported("input %d must be a variable of %d %s values; convert the model with full integer quantisation",
                       slot, site.input(slot).ElementCount(), NameOf(type));
  }
  MARKEB_RETURN_IF_ERROR(CheckQuantized(site.input(slot)));
  return CheckSymmetricInt16(site.input(slot));
}

// The product of `input` with the weight matrices at `slots` after slot `first`, in units of 2^-12.
StatusOr<ir::Conv> GateProduct(Site& site, size_t first, std::span<const size_t> slots, const Affine& input,
                               int64_t depth, int64_t units) {
  const Precision precision = input.type == DataType::kInt16 ? Precision::kReduced : Precision::kTwoSteps;
  Filter gates{static_cast<int64_t>(slots.size()) * units, 1, 1, depth};
  for (size_t gate : slots) {
    const int bias = first == lstm_slot::kInputWeights ? site.op.input(lstm_slot::kBiases + gate) : kNoTensor;
    MARKEB_ASSIGN_OR_RETURN(
        const std::shared_ptr<const Filter> part,
        ReadFilter(site, {site.op.input(first + gate), bias, {}, input, {kGateType, 0x1p-12f}, precision}));
    gates.values.insert(gates.values.end(), part->values.begin(), part->values.end());
    gates.biases.insert(gates.biases.end(), part->biases.begin(), part->biases.end());
    gates.scales.insert(gates.scales.end(), part->scales.begin(), part->scales.end());
  }
  return ir::Conv{.input_zero_point = input.zero_point,
                  .filter = std::make_shared<const Filter>(std::move(gates)),
                  .stage = {.rounding = RoundingOf(precision)}};
}

// The products for some gates, side by side in the channels.
struct GateGroup {
  ir::Conv of_input;
  ir::Conv of_state;
};

// Values are [1,1,batch,units].
struct LstmCell {
  std::vector<GateGroup> groups;  // One for all gates, or one for each.
  OutputStage keep;
  OutputStage admit;
  OutputStage clip;
  OutputStage squash;
  OutputStage emit;
  ValueId hidden;
  ValueId cell;

  // The kernel saturates the sum to 16 bits, where the sigmoid is 11 and 32757 and tanh is already flat.
  static ValueId Activate(Site& site, ValueId of_input, ValueId of_state, bool tanh) {
    const OutputStage sigmoid{.scale = {3, 0}, .min = 11, .max = 32757, .lookup = Lookup::kSigmoid};
    return ir::AddPlain(site, Function::kAdd, of_input, of_state, kGateType,
                        tanh ? OutputStage{.scale = {3, 0}, .lookup = Lookup::kTanh} : sigmoid);
  }

  // Asks for each gate just before its use.
  void Update(Site& site, const std::function<ValueId(Gate)>& gate) {
    const ValueId admitted_share = gate(kInputGate);
    const ValueId admitted = ir::AddPlain(site, Function::kMul, gate(kCellGate), admitted_share, kGateType, admit);
    const ValueId kept = ir::AddPlain(site, Function::kMul, gate(kForgetGate), cell, kGateType, keep);
    cell = ir::AddPlain(site, Function::kAdd, kept, admitted, kGateType, clip);
    const ValueId emitted_share = gate(kOutputGate);
    const ValueId squashed = site.AddConvert(cell, {.stage = squash}, kGateType);
    hidden = ir::AddPlain(site, Function::kMul, squashed, emitted_share, site.element(hidden), emit);
  }

  void StepGateByGate(Site& site, ValueId x) {
    Update(site, [&](Gate gate) {
      const ValueId of_input = site.AddConv(x, groups[gate].of_input, kGateType);
      return Activate(site, of_input, site.AddConv(hidden, groups[gate].of_state, kGateType), gate == kCellGate);
    });
  }

  void StepAllGates(Site& site, ValueId of_input) {
    const int64_t units = site.shape(cell)[3];
    const ValueId of_state = site.AddConv(hidden, groups[0].of_state, kGateType);
    const auto gates = [&](Gate first, int64_t count) {
      const ValueId lhs = site.AddAxisSlice(of_input, 3, first * units, count * units);
      return Activate(site, lhs, site.AddAxisSlice(of_state, 3, first * units, count * units), first == kCellGate);
    };
    const ValueId sigmoids = gates(kInputGate, 3);
    Update(site, [&](Gate gate) {
      return gate == kCellGate ? gates(gate, 1) : site.AddAxisSlice(sigmoids, 3, gate * units, units);
    });
  }
};

StatusOr<LstmCell> MakeLstmCell(Site& site, int64_t batch, int64_t units) {
  MARKEB_RETURN_IF_ERROR(CheckState(site, lstm_slot::kHidden, site.input().type));
  MARKEB_RETURN_IF_ERROR(CheckState(site, lstm_slot::kCell, TensorType::kInt16));
  const Affine hidden = AffineOf(site.input(lstm_slot::kHidden));
  const Affine cell = AffineOf(site.input(lstm_slot::kCell));
  const auto power = static_cast<int32_t>(std::lround(std::log2(double{cell.scale})));
  if (power < -30 || power > 0) {
    return Unsupported("its cell scale is %g and must be from 2^-30 to 1; calibrate the model again", cell.scale);
  }
  LstmCell lstm;
  const size_t group_size = site.import_options.least_memory ? 1 : std::size(kGateSlots);
  for (size_t first = 0; first < std::size(kGateSlots); first += group_size) {
    const std::span<const size_t> slots(kGateSlots + first, group_size);
    GateGroup& group = lstm.groups.emplace_back();
    MARKEB_ASSIGN_OR_RETURN(group.of_input, GateProduct(site, lstm_slot::kInputWeights, slots, AffineOf(site.input()),
                                                        site.input().shape[2], units));
    MARKEB_ASSIGN_OR_RETURN(group.of_state, GateProduct(site, lstm_slot::kStateWeights, slots, hidden, units, units));
  }
  // For the product of two gates, each in Q15.
  const auto product_into = [&](const Affine& output) {
    constexpr int64_t kReach = (int64_t{1} << 30) - 1;
    site.RequireHeadroom(0x1p-30 / output.scale, -kReach, kReach);
    return site.StageFor(0x1p-30 / output.scale, output);
  };
  lstm.keep = site.StageFor(0x1p-15, cell);
  lstm.admit = product_into(cell);
  if (site.options.cell_clip > 0) {
    lstm.clip.max = static_cast<int64_t>(std::min(double{site.options.cell_clip} / cell.scale, 32767.0));
    lstm.clip.min = -lstm.clip.max;
  }
  lstm.squash = {.scale = {3U << std::max(power + 12, 0), std::max(-power - 12, 0)}, .lookup = Lookup::kTanh};
  lstm.emit = product_into(hidden);
  lstm.hidden = site.AddReshape(site.Read(lstm_slot::kHidden), {1, 1, batch, units});
  lstm.cell = site.AddReshape(site.Read(lstm_slot::kCell), {1, 1, batch, units});
  return lstm;
}

}  // namespace

Status ImportLstm(Site& site) {
  MARKEB_RETURN_IF_ERROR(CheckPlainLstm(site));
  const Dims& shape = site.input().shape;
  const bool time_major = site.options.time_major;
  const int64_t steps = shape[time_major ? 0 : 1];
  const int64_t batch = shape[time_major ? 1 : 0];
  const int64_t units = site.output().shape[2];
  if (steps > kMostSteps) {
    return Unsupported("it has %d time steps and may have %d; feed the sequence in parts", steps, kMostSteps);
  }
  MARKEB_ASSIGN_OR_RETURN(LstmCell lstm, MakeLstmCell(site, batch, units));

  // Time runs along H if it is the major axis or there is one sequence, else along W.
  const size_t time_axis = time_major || batch == 1 ? 1 : 2;
  const auto sequence = [&](int64_t count, int64_t depth) {
    return time_axis == 1 ? Dims{1, count, batch, depth} : Dims{1, batch, count, depth};
  };
  const ValueId x = site.AddReshape(site.Read(), sequence(steps, shape[2]));
  const bool together = lstm.groups.size() == 1;
  const int64_t at_once =
      together ? std::max<int64_t>(kInputProductBytes / (batch * 4 * units * SizeOf(kGateType)), 1) : 1;
  std::vector<ValueId> outputs;
  for (int64_t first = 0; first < steps; first += at_once) {
    const int64_t count = std::min(at_once, steps - first);
    ValueId part = site.AddAxisSlice(x, time_axis, first, count);
    if (together) part = site.AddConv(part, lstm.groups[0].of_input, kGateType);
    for (int64_t step = 0; step < count; ++step) {
      const Dims one_step{1, 1, batch, site.shape(part)[3]};
      const ValueId now = site.AddReshape(site.AddAxisSlice(part, time_axis, step, 1), one_step);
      if (together) {
        lstm.StepAllGates(site, now);
      } else {
        lstm.StepGateByGate(site, now);
      }
      outputs.push_back(site.AddReshape(lstm.hidden, sequence(1, units)));
    }
  }
  const ValueId result = site.AddConcat(std::move(outputs), time_axis);
  for (const auto& [slot, state] :
       {std::pair(lstm_slot::kHidden, lstm.hidden), std::pair(lstm_slot::kCell, lstm.cell)}) {
    const ValueId variable = site.Read(slot);
    site.AddAssign(variable, site.AddReshape(state, site.input(slot).shape));
  }
  return site.Write(result);
}

}  // namespace markeb::tflite

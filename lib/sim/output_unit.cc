#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "sim/simulator.h"
#include "sim/units.h"

namespace markeb::sim {
namespace {

// The U55's built-in curve, which is that of TFLite's int16 kernels: about 65536 / (1 + exp(-i / 24)).
constexpr uint16_t kSigmoidCurve[256] = {
    32768, 33451, 34133, 34813, 35493, 36169, 36843, 37513, 38180, 38841, 39498, 40149, 40794, 41432, 42064, 42688,
    43304, 43912, 44511, 45102, 45683, 46255, 46817, 47369, 47911, 48443, 48964, 49475, 49975, 50464, 50942, 51409,
    51865, 52311, 52745, 53169, 53581, 53983, 54374, 54755, 55125, 55485, 55834, 56174, 56503, 56823, 57133, 57433,
    57724, 58007, 58280, 58544, 58800, 59048, 59288, 59519, 59743, 59959, 60168, 60370, 60565, 60753, 60935, 61110,
    61279, 61441, 61599, 61750, 61896, 62036, 62172, 62302, 62428, 62549, 62666, 62778, 62886, 62990, 63090, 63186,
    63279, 63368, 63454, 63536, 63615, 63691, 63765, 63835, 63903, 63968, 64030, 64090, 64148, 64204, 64257, 64308,
    64357, 64405, 64450, 64494, 64536, 64576, 64614, 64652, 64687, 64721, 64754, 64786, 64816, 64845, 64873, 64900,
    64926, 64950, 64974, 64997, 65019, 65039, 65060, 65079, 65097, 65115, 65132, 65149, 65164, 65179, 65194, 65208,
    65221, 65234, 65246, 65258, 65269, 65280, 65291, 65301, 65310, 65319, 65328, 65337, 65345, 65352, 65360, 65367,
    65374, 65381, 65387, 65393, 65399, 65404, 65410, 65415, 65420, 65425, 65429, 65433, 65438, 65442, 65445, 65449,
    65453, 65456, 65459, 65462, 65465, 65468, 65471, 65474, 65476, 65479, 65481, 65483, 65485, 65488, 65489, 65491,
    65493, 65495, 65497, 65498, 65500, 65501, 65503, 65504, 65505, 65507, 65508, 65509, 65510, 65511, 65512, 65513,
    65514, 65515, 65516, 65517, 65517, 65518, 65519, 65520, 65520, 65521, 65522, 65522, 65523, 65523, 65524, 65524,
    65525, 65525, 65526, 65526, 65526, 65527, 65527, 65528, 65528, 65528, 65529, 65529, 65529, 65529, 65530, 65530,
    65530, 65530, 65531, 65531, 65531, 65531, 65531, 65532, 65532, 65532, 65532, 65532, 65532, 65533, 65533, 65533,
    65533, 65533, 65533, 65533, 65533, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65535};

int64_t OnCurve(int64_t value, int fraction_bits, int64_t top) {
  const int64_t index = std::abs(value) >> fraction_bits;
  if (index >= 255) return top << fraction_bits;
  const int64_t fraction = std::abs(value) - (index << fraction_bits);
  return (int64_t{kSigmoidCurve[index]} << fraction_bits) +
         fraction * (kSigmoidCurve[index + 1] - kSigmoidCurve[index]);
}

int64_t BuiltInCurve(Lookup lookup, int64_t value) {
  if (lookup == Lookup::kSigmoid) {
    const int64_t level = OnCurve(value, 9, 65534);
    return ((value < 0 ? (1 << 25) - 1 - level : level) + 512) >> 10;
  }
  const int64_t level = OnCurve(value, 8, 65535) - (1 << 23);
  return ((value < 0 ? -1 - level : level) + 128) >> 8;
}

// In a table of 512 pairs of base and slope, with `fraction_bits` left in the result.
int64_t Interpolate(ByteSpan table, int64_t value, int fraction_bits) {
  const uint8_t* entry = table.data() + 4 * ((value >> fraction_bits) + 256);
  return Load<int16_t>(entry) * (int64_t{1} << fraction_bits) +
         Load<int16_t>(entry + 2) * (value & ((1 << fraction_bits) - 1));
}

// The U85's tanh and sigmoid, whose argument is wider than 16 bits.
int64_t LoadedCurve(Lookup lookup, ByteSpan table, int64_t value) {
  const int bits = lookup == Lookup::kTanh ? 8 : 9;
  const int64_t limit = (int64_t{256} << bits) - 1;
  const int64_t level = Interpolate(table, std::clamp(value, -limit, limit), bits) - (value < 0 ? 1 : 0);
  return std::clamp<int64_t>(lookup == Lookup::kTanh ? (level + 128) >> 8 : (level + (1 << 24) + 512) >> 10, -32768,
                             32767);
}

void ReadEntries(const Activation& activation, ByteSpan table, std::vector<int64_t>& values) {
  const int64_t lowest = MinOf(activation.index_type);
  const int64_t entry_bytes = SizeOf(activation.entry_type);
  for (int64_t& value : values) {
    const int64_t index = Narrow(value, activation.index_type);
    if (SizeOf(activation.index_type) == 1) {
      value = LoadElement(activation.entry_type, table.data() + (index - lowest) * entry_bytes);
    } else {
      const int64_t level = Interpolate(table, index, 7);
      value = activation.lookup == Lookup::kInt16 ? (level + 64) >> 7 : level;
    }
  }
}

void AddAndClamp(int64_t addend, int64_t min, int64_t max, std::vector<int64_t>& values) {
  for (int64_t& value : values) value = std::min(std::max(value + addend, min), max);
}

bool AllFit(const std::vector<int64_t>& values, int bits) {
  int64_t changed = 0;
  for (int64_t value : values) changed |= value ^ Wrap(value, bits);
  return changed == 0;
}

void ActivateU55(const Kernel& kernel, Machine& machine, std::vector<int64_t>& values) {
  const Activation& activation = kernel.activation;
  const int64_t lowest = MinOf(activation.index_type);
  const int64_t highest = MaxOf(activation.index_type);
  if (activation.lookup == Lookup::kTanh || activation.lookup == Lookup::kSigmoid) {
    for (int64_t& value : values) value = BuiltInCurve(activation.lookup, value);
  }
  if (activation.clamps) {
    AddAndClamp(kernel.ofm.zero_point, std::clamp<int64_t>(activation.min, lowest, highest),
                std::clamp<int64_t>(activation.max, lowest, highest), values);
    return;
  }
  // Arm's compiler counts on a product saturating here, but one model of the hardware wraps it.
  const bool doubtful =
      kernel.function == Function::kShiftLeft || (kernel.function == Function::kMul && kernel.ofm_scaling.shift == 0);
  if (doubtful && !AllFit(values, 32)) machine.NoteUnknown("a left shift or an unshifted product overflows 32 bits");
  AddAndClamp(0, lowest, highest, values);
}

void ActivateU85(const Kernel& kernel, ByteSpan table, Machine& machine, std::vector<int64_t>& values) {
  if (kernel.ofm.type == DataType::kInt64) return;
  const Activation& activation = kernel.activation;
  // Without the clamp only the low bits are stored, so it does not matter when they are taken.
  const bool looks_further = activation.clamps || activation.lookup != Lookup::kNone;
  if (looks_further && !AllFit(values, 32)) machine.NoteUnknown("a scaled value overflows 32 bits before the clamp");
  for (int64_t& value : values) value = Wrap(value + kernel.ofm.zero_point, 32);
  if (activation.lookup == Lookup::kTanh || activation.lookup == Lookup::kSigmoid) {
    for (int64_t& value : values) value = LoadedCurve(activation.lookup, table, value);
  }
  if (activation.clamps) AddAndClamp(0, activation.min, activation.max, values);
}

}  // namespace

std::vector<int32_t> Tabulate(const Activation& activation, ByteSpan table) {
  const bool is_curve = activation.lookup == Lookup::kTanh || activation.lookup == Lookup::kSigmoid;
  if (!is_curve && SizeOf(activation.index_type) > 2) return {};
  std::vector<int64_t> values(is_curve ? 2 * kCurveRadius : 1 << (8 * SizeOf(activation.index_type)));
  std::iota(values.begin(), values.end(), is_curve ? -kCurveRadius : MinOf(activation.index_type));
  if (is_curve) {
    for (int64_t& value : values) value = LoadedCurve(activation.lookup, table, value);
  } else {
    ReadEntries(activation, table, values);
  }
  std::vector<int32_t> results;
  results.reserve(values.size());
  for (const int64_t value : values) results.push_back(static_cast<int32_t>(value));
  return results;
}

StatusOr<OutputUnit> OutputUnit::Create(const Kernel& kernel, const Machine& machine) {
  OutputUnit unit;
  unit.table_ = machine.View(kernel.activation.table);
  if (!kernel.per_channel) {
    // AVERAGE has divided already.
    unit.scalers_.emplace_back(kernel.function == Function::kAveragePool ? Scaling{} : kernel.ofm_scaling);
    return unit;
  }
  const ByteSpan streams[] = {machine.View(kernel.scales[0]), machine.View(kernel.scales[1])};
  MARKEB_ASSIGN_OR_RETURN(const std::vector<weights::ScaleRecord> records,
                          weights::DecodeScales(machine.npu(), std::span(streams).first(machine.npu().cores),
                                                kernel.shape.c, kernel.wide_accumulator));
  for (const weights::ScaleRecord& record : records) {
    unit.biases_.push_back(record.bias);
    unit.scalers_.emplace_back(Scaling{record.scale.multiplier, record.scale.shift & 63, kernel.ofm_scaling.rounding,
                                       kernel.ofm_scaling.hidden_shift});
  }
  return unit;
}

void OutputUnit::Activate(const Kernel& kernel, Machine& machine, Values& patch) const {
  if (machine.is_u85()) {
    ActivateU85(kernel, table_, machine, patch.values);
  } else {
    ActivateU55(kernel, machine, patch.values);
  }
}

bool HasTableEntries(const Kernel& kernel) {
  const Lookup lookup = kernel.activation.lookup;
  return kernel.ofm.type != DataType::kInt64 && lookup != Lookup::kNone && lookup != Lookup::kTanh &&
         lookup != Lookup::kSigmoid;
}

void OutputUnit::Scale(const Kernel& kernel, Machine& machine, Values& patch) const {
  if (!kernel.per_channel) {
    const Scaler scale = scalers_.front();
    for (int64_t& value : patch.values) value = scale(value);
    return;
  }
  // The U55's bias has 40 bits whatever the accumulators have.
  const int bits = machine.is_u85() ? (kernel.wide_accumulator ? 48 : 32) : 41;
  const size_t depth = scalers_.size();
  int64_t changed = 0;
  for (size_t start = 0; start < patch.values.size(); start += depth) {
    int64_t* pixel = patch.values.data() + start;
    for (size_t c = 0; c < depth; ++c) {
      const int64_t sum = pixel[c] + biases_[c];
      const int64_t wrapped = Wrap(sum, bits);
      changed |= sum ^ wrapped;
      pixel[c] = scalers_[c](wrapped);
    }
  }
  if (changed != 0) machine.NoteUnknown("an accumulator overflows when its bias is added");
}

void OutputUnit::LookUp(const Kernel& kernel, Machine& machine, std::vector<int64_t>& values) const {
  ReadEntries(kernel.activation, table_, values);
  if (kernel.activation.lookup == Lookup::kInt16 && !AllFit(values, 16))
    machine.NoteUnknown("a table's interpolation overflows 16 bits");
}

}  // namespace markeb::sim

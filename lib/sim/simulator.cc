#include "sim/simulator.h"

#include <algorithm>

#include "sim/decoder.h"
#include "sim/rules.h"
#include "sim/units.h"
#include "support/math.h"

namespace markeb::sim {
namespace {

// A result is computed a patch at a time, so that memory and the wait for a cancel do not grow with the maps.
constexpr int64_t kPatchElements = 1 << 15;
constexpr int64_t kPatchProducts = 1 << 25;
constexpr int64_t kMaxInputElements = int64_t{1} << 26;
// The largest accumulator buffer, which bounds what an operation can leave for the next.
constexpr int64_t kMaxKeptAccumulators = 1 << 15;
constexpr int64_t kWorkPerCommand = 100;

// The products, or the elements read, for each element of the result.
int64_t TermsPerOutput(const Kernel& kernel) {
  return kernel.window.y.taps * kernel.window.x.taps * (MixesChannels(kernel.function) ? kernel.ifm.shape.c : 1);
}

Hwc PatchShape(const Kernel& kernel) {
  const Hwc& shape = kernel.shape;
  if (LeavesAccumulators(kernel)) return shape;
  const int64_t pixels = std::max<int64_t>(std::min(kPatchElements / std::max(shape.c, kernel.ifm.shape.c),
                                                    kPatchProducts / shape.c / TermsPerOutput(kernel)),
                                           1);
  const int64_t width = std::min(pixels, shape.w);
  return {pixels / width, width, shape.c};
}

// What the arithmetic takes for granted. CheckHazards has the hardware's rules, which are stricter.
Status CheckRunnable(const Kernel& kernel, const Machine& machine) {
  for (const FeatureMap* input : {&kernel.ifm, &kernel.ifm2}) {
    for (const Lattice& lattice : FootprintOf(*input, Lanes::kUsed)) MARKEB_RETURN_IF_ERROR(machine.CheckRead(lattice));
  }
  for (const Lattice& lattice : FootprintOf(kernel.ofm, Lanes::kWholeBricks)) {
    MARKEB_RETURN_IF_ERROR(machine.CheckWrite(lattice));
  }
  for (const Span& span : {kernel.weights[0], kernel.weights[1], kernel.weights[2], kernel.weights[3], kernel.scales[0],
                           kernel.scales[1], kernel.activation.table}) {
    MARKEB_RETURN_IF_ERROR(machine.CheckRead(Lattice::Of(span)));
  }
  const int64_t taps = kernel.window.y.taps * kernel.window.x.taps;
  if (kernel.ifm.type == DataType::kInt64 || (kernel.function == Function::kMatMul && taps != 1) ||
      (HasWeights(kernel.function) && SizeOf(kernel.ifm.type) > 2)) {
    return InvalidModel("this operation cannot take %s through a kernel of %d taps", NameOf(kernel.ifm.type), taps);
  }
  if (LeavesAccumulators(kernel) && kernel.shape.Elements() > kMaxKeptAccumulators) {
    return InvalidModel("it keeps more accumulators than any NPU has");
  }
  if (TermsPerOutput(kernel) > kMaxInputElements) return LimitExceeded("the kernel is too large to simulate");
  return OkStatus();
}

class Runner {
 public:
  Runner(Machine& machine, FilterCache& filters, const RunOptions& options)
      : machine_(machine), filters_(filters), options_(options) {}

  Status Run(ByteSpan stream) {
    Decoder decoder(machine_.npu(), stream);
    int64_t from = 0;
    while (const Operation* operation = decoder.Next()) {
      const int64_t offset = operation->offset;
      machine_.MoveTo(offset, static_cast<double>(offset) / stream.size());
      MARKEB_RETURN_IF_ERROR(machine_.Charge(kWorkPerCommand + offset - from));
      if (const auto* kernel = std::get_if<Kernel>(&operation->action)) {
        MARKEB_RETURN_IF_ERROR(WithContext(AddLink(*kernel, offset), "stream byte 0x%x", offset));
      } else if (const auto* dma = std::get_if<Dma>(&operation->action)) {
        MARKEB_RETURN_IF_ERROR(WithContext(machine_.Copy(*dma), "stream byte 0x%x", offset));
      } else if (const auto* branch = std::get_if<Branch>(&operation->action)) {
        if (!branch->conditional || result_flag_) decoder.Jump(branch->target);
      }
      if (options_.on_finished) options_.on_finished(offset);
      from = decoder.offset();
    }
    MARKEB_RETURN_IF_ERROR(decoder.status());
    return chain_.empty() ? OkStatus() : InvalidModel("the stream ends inside a chain");
  }

 private:
  struct Link {
    Kernel kernel;
    OutputUnit output;
    int64_t offset = 0;
  };

  // A kernel by itself is a chain of one link.
  Status AddLink(const Kernel& kernel, int64_t offset) {
    MARKEB_RETURN_IF_ERROR(CheckRunnable(kernel, machine_));
    if (!chain_.empty() && (chain_.size() == u85::kMaxChainLinks || !IsElementwise(kernel.function) ||
                            kernel.shape != chain_.front().kernel.shape)) {
      return InvalidModel("this operation cannot continue the chain");
    }
    if (chain_.empty()) MARKEB_RETURN_IF_ERROR(DecodeFilter(kernel));
    if (kernel.per_channel) MARKEB_RETURN_IF_ERROR(machine_.Charge(4 * kernel.shape.c));
    MARKEB_ASSIGN_OR_RETURN(OutputUnit output, OutputUnit::Create(kernel, machine_));
    chain_.push_back({kernel, std::move(output), offset});
    if (kernel.ofm.storage == Storage::kChained) return OkStatus();

    const Hwc& shape = kernel.shape;
    const Hwc patch = PatchShape(chain_.front().kernel);
    for (int64_t y = 0; y < shape.h; y += patch.h) {
      for (int64_t x = 0; x < shape.w; x += patch.w) {
        MARKEB_RETURN_IF_ERROR(
            RunChain({{y, x, 0}, {std::min(patch.h, shape.h - y), std::min(patch.w, shape.w - x), shape.c}}));
      }
    }
    chain_.clear();
    if (shape.Elements() == 1 && kernel.ofm.in_memory()) result_flag_ = (result_.values.front() & 1) != 0;
    if (machine_.npu().TablesShareShram() && kernel.activation.table.size_bytes == 0) machine_.ScrambleTables();
    return OkStatus();
  }

  Status DecodeFilter(const Kernel& kernel) {
    filter_ = nullptr;
    if (!HasWeights(kernel.function)) return OkStatus();
    MARKEB_ASSIGN_OR_RETURN(filter_, filters_.Get(kernel, machine_));
    const bool wide = machine_.is_u85() && SizeOf(kernel.ifm.type) == 2;
    if (filter_->largest_sum > int64_t{127} << (wide ? 24 : 16)) {
      machine_.NoteUnknown("one channel's weights add up to more than the hardware is specified for");
    }
    return OkStatus();
  }

  Status RunChain(const Box& box) {
    for (Values& buffer : chain_buffers_) buffer.box = {};
    for (const auto& [kernel, output, offset] : chain_) {
      MARKEB_RETURN_IF_ERROR(ChargeFor(kernel, box));
      MARKEB_RETURN_IF_ERROR(Compute(kernel, box));
      if (kernel.ofm.storage == Storage::kAbsent) continue;
      if (options_.on_sums && HasWeights(kernel.function)) {
        ScaleAndReportSums(kernel, output);
      } else {
        output.Scale(kernel, machine_, result_);
      }
      output.Activate(kernel, machine_, result_);
      if (HasTableEntries(kernel)) {
        Report(kernel, offset, Computed::Stage::kArguments);
        output.LookUp(kernel, machine_, result_.values);
      }
      Report(kernel, offset, Computed::Stage::kResults);
      if (kernel.ofm.in_memory()) {
        machine_.Store(kernel, result_);
        continue;
      }
      for (int64_t& value : result_.values) value = Narrow(value, kernel.ofm.type);
      std::swap(result_, chain_buffers_[kernel.ofm.region]);
    }
    return OkStatus();
  }

  void ScaleAndReportSums(const Kernel& kernel, const OutputUnit& output) {
    sums_.resize(result_.values.size());
    for (size_t pixel = 0; pixel < sums_.size(); pixel += kernel.shape.c) {
      for (int32_t c = 0; c < kernel.shape.c; ++c) sums_[pixel + c] = {result_.values[pixel + c], output.bias(c), 0, c};
    }
    output.Scale(kernel, machine_, result_);
    for (size_t i = 0; i < sums_.size(); ++i) sums_[i].scaled = static_cast<int32_t>(result_.values[i]);
    options_.on_sums(sums_);
  }

  void Report(const Kernel& kernel, int64_t offset, Computed::Stage stage) const {
    // A patch has whole rows, or is part of one.
    const int64_t first = (result_.box.begin.h * kernel.shape.w + result_.box.begin.w) * kernel.shape.c;
    if (options_.on_computed)
      options_.on_computed({offset, kernel, first, result_.values, stage, machine_.View(kernel.activation.table)});
  }

  Status ChargeFor(const Kernel& kernel, const Box& box) {
    const bool eight_at_a_time = filter_ != nullptr && SizeOf(kernel.ifm.type) == 1;
    int64_t work = box.size.Elements() * (2 + TermsPerOutput(kernel) / (eight_at_a_time ? 8 : 2));
    for (const FeatureMap* input : {&kernel.ifm, &kernel.ifm2}) {
      const int64_t elements = input->in_memory() ? InputBox(kernel, *input, box).size.Elements() : 0;
      if (elements > kMaxInputElements) return LimitExceeded("the kernel is too large to simulate");
      work += elements;
    }
    return machine_.Charge(work + box.size.h * box.size.w * kernel.window.y.taps * kernel.window.x.taps);
  }

  // Leaves in `result_` the values before the output stage.
  Status Compute(const Kernel& kernel, const Box& box) {
    result_.Reset(box, NeutralAccumulator(kernel.function));
    if (IsElementwise(kernel.function)) {
      MARKEB_RETURN_IF_ERROR(LoadOperand(kernel, kernel.ifm, workspace_.wide));
      MARKEB_RETURN_IF_ERROR(LoadOperand(kernel, kernel.ifm2, workspace_.wide_weights));
      Elementwise(kernel, workspace_.wide, workspace_.wide_weights, machine_, result_);
      return OkStatus();
    }
    if (IsResize(kernel.function)) {
      machine_.Load(kernel.ifm, InputBox(kernel, kernel.ifm, box), workspace_.wide);
      Resize(kernel, workspace_.wide, result_);
      return OkStatus();
    }
    if (kernel.accumulator_input == AccumulatorInput::kKeep) {
      if (kept_.box != box) return InvalidModel("there are no accumulators of this size to keep");
      result_ = kept_;
    } else if (kernel.accumulator_input == AccumulatorInput::kIfm2) {
      machine_.Load(kernel.ifm2, box, result_);
      for (int64_t& value : result_.values) value = Wrap(value, kernel.wide_accumulator ? 48 : 32);
    }
    Accumulate(kernel, filter_, machine_, workspace_, result_);
    kept_.box = {};
    if (LeavesAccumulators(kernel)) kept_ = result_;
    return OkStatus();
  }

  Status LoadOperand(const Kernel& kernel, const FeatureMap& map, Values& operand) {
    if (map.in_memory()) {
      machine_.Load(map, InputBox(kernel, map, result_.box), operand);
    } else if (map.storage == Storage::kChained) {
      operand = chain_buffers_[map.region];
      if (operand.box != result_.box) return InvalidModel("chaining buffer %d holds nothing", map.region);
      for (int64_t& value : operand.values) value = Narrow(value, map.type) - map.zero_point;
    } else {
      operand.Reset({{}, {1, 1, 1}}, int64_t{map.scalar} - map.zero_point);
    }
    return OkStatus();
  }

  Machine& machine_;
  FilterCache& filters_;
  const RunOptions& options_;
  std::vector<Link> chain_;
  const DecodedFilter* filter_ = nullptr;  // Of the chain's first link.
  Workspace workspace_;
  Values result_;
  std::vector<FilterSum> sums_;
  Values kept_;
  std::array<Values, 3> chain_buffers_;
  bool result_flag_ = false;
};

}  // namespace

Simulator::Simulator() : filters_(std::make_unique<FilterCache>()) {}
Simulator::~Simulator() = default;

StatusOr<Findings> Simulator::Run(const target::Npu& npu, ByteSpan stream, const Regions& regions,
                                  const RunOptions& options, const Context& context) {
  Machine machine(npu, regions, options, context);
  MARKEB_RETURN_IF_ERROR(Runner(machine, *filters_, options).Run(stream));
  return machine.TakeFindings();
}

}  // namespace markeb::sim

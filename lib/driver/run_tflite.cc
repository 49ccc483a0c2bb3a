#include "driver/run_tflite.h"

#include <algorithm>
#include <map>
#include <set>

#include "driver/run_npu.h"
#include "reference/kernels.h"
#include "tflite/compiled.h"
#include "tflite/reader.h"
#include "tflite/writer.h"

namespace markeb::driver {
namespace {

using tflite::Builtin;
using tflite::kNoTensor;
using tflite::TensorType;

// In one invocation, so that a loop cannot run without end.
constexpr int64_t kMaxSteps = 300'000;
constexpr size_t kMaxHazards = 64;

// Results for an operator that nothing can run. They depend on all of its inputs, so two models get the same ones
// exactly when they agree up to there. Integers might be used as indices, so they are small.
std::vector<Bytes> MakeUpResults(const tflite::Subgraph& subgraph, const tflite::Operator& op,
                                 std::vector<ByteSpan> inputs) {
  uint64_t hash = 14695981039346656037u;
  inputs.push_back(op.custom_options);
  for (ByteSpan input : inputs) {
    for (uint8_t byte : input) hash = (hash ^ byte) * 1099511628211u;
  }
  std::vector<Bytes> results;
  for (int output : op.outputs) {
    const tflite::Tensor& tensor = subgraph.tensors[output];
    Bytes& bytes = results.emplace_back(tensor.ByteSize());
    sim::FillWithNoise(bytes, ++hash);
    if (tensor.type == TensorType::kFloat32) {
      for (size_t i = 0; i < bytes.size(); i += 4)
        Store(&bytes[i], static_cast<float>(Load<int16_t>(&bytes[i])) / 16384);
    } else if (tensor.type == TensorType::kBool || BitsOf(tensor.type) >= 32) {
      for (size_t i = 0; i < bytes.size(); ++i) bytes[i] &= i % (BitsOf(tensor.type) / 8) == 0 ? 1 : 0;
    }
  }
  return results;
}

// The values that `op` can take in `slot`, if it limits them.
std::optional<ValueRange> RangeOfOperand(const tflite::Subgraph& subgraph, const tflite::Operator& op, size_t slot) {
  if (op.outputs.empty() || op.input(0) == kNoTensor) return std::nullopt;
  const tflite::Tensor& first = subgraph.tensors[op.inputs[0]];
  const tflite::Tensor& result = subgraph.tensors[op.outputs[0]];
  const std::optional<DataType> stored = IntegerTypeOf(result.type);
  if (op.code == Builtin::kQuantize && first.type == TensorType::kFloat32 && stored &&
      result.quantization.scale() > 0) {
    const auto real = [&](int64_t value) {
      return result.quantization.scale() *
             (static_cast<double>(value) - static_cast<double>(result.quantization.zero_point()));
    };
    return ValueRange{real(MinOf(*stored)), real(MaxOf(*stored))};
  }
  const bool divides = op.code == Builtin::kDiv || op.code == Builtin::kFloorDiv || op.code == Builtin::kFloorMod;
  if (divides && slot == 1 && first.type == TensorType::kInt32) return ValueRange{1, 100};
  tflite::Shape indexed;
  if (op.code == Builtin::kGather && slot == 1 && op.options.axis < first.rank() && op.options.axis >= -first.rank()) {
    indexed = {first.shape[op.options.axis + (op.options.axis < 0 ? first.rank() : 0)]};
  } else if ((op.code == Builtin::kGatherNd && slot == 1) || (op.code == Builtin::kScatterNd && slot == 0)) {
    const tflite::Shape& indices = subgraph.tensors[op.inputs[slot]].shape;
    indexed = slot == 1 ? first.shape : result.shape;
    if (!indices.empty()) indexed.resize(std::min<int64_t>(indices.back(), std::ssize(indexed)));
  } else if (op.code == Builtin::kEmbeddingLookup && slot == 0 && op.input(1) != kNoTensor) {
    indexed = subgraph.tensors[op.inputs[1]].shape;
    indexed.resize(std::min<size_t>(indexed.size(), 1));
  }
  if (indexed.empty()) return std::nullopt;
  return ValueRange{0, static_cast<double>(*std::min_element(indexed.begin(), indexed.end()) - 1)};
}

class TfliteSession final : public Session {
 public:
  TfliteSession(tflite::Model model, const RunOptions& options)
      : model_(std::move(model)),
        options_(options),
        npu_(model_, memory_, options.habits, model_.description == tflite::kCompiledDescription, options.noise_seed) {
    Enter(0);
  }

  Status Allocate() {
    MARKEB_ASSIGN_OR_RETURN(memory_, RunMemory::Make(model_, options_.habits, options_.noise_seed));
    return OkStatus();
  }

  std::vector<int> entries() const override {
    std::set<int> subgraphs = {0};
    for (const tflite::Signature& signature : model_.signatures) subgraphs.insert(signature.subgraph);
    return {subgraphs.begin(), subgraphs.end()};
  }

  bool Select(int subgraph) override {
    if (subgraph == entry_) return true;
    if (subgraph >= std::ssize(model_.subgraphs)) return false;
    const auto is_handle = [&](int input) {
      return model_.subgraphs[subgraph].tensors[input].type == TensorType::kResource;
    };
    if (subgraph != 0 && std::ranges::any_of(model_.subgraphs[subgraph].inputs, is_handle)) return false;
    Enter(subgraph);
    return true;
  }

  std::vector<Layer> layers() const override { return DescribeLayers(model_); }
  const std::vector<tflite::Tensor>& inputs() const override { return inputs_; }
  const std::vector<tflite::Tensor>& outputs() const override { return outputs_; }
  const std::vector<Hazard>& hazards() const override { return hazards_; }
  bool is_compiled() const override { return tflite::IsCompiled(model_); }
  bool has_state() const override {
    const auto has_variable = [](const tflite::Subgraph& subgraph) {
      return std::ranges::any_of(subgraph.tensors, &tflite::Tensor::is_variable);
    };
    return !resources_.empty() || std::ranges::any_of(model_.subgraphs, has_variable);
  }

  void Attach(Probe probe) override {
    probe_ = std::move(probe);
    for (int subgraph = 0; subgraph < std::ssize(model_.subgraphs); ++subgraph) {
      for (int tensor = 0; tensor < std::ssize(model_.subgraphs[subgraph].tensors); ++tensor)
        ++key_counts_[KeyOf({subgraph, tensor})];
    }
  }

  std::optional<ValueRange> RangeOfInput(size_t index) const override {
    int tensor = entry().inputs[index];
    for (const tflite::Operator& op : entry().operators) {
      const size_t slot = std::find(op.inputs.begin(), op.inputs.end(), tensor) - op.inputs.begin();
      if (slot == op.inputs.size()) continue;
      if (const std::optional<ValueRange> range = RangeOfOperand(entry(), op, slot)) return range;
      if (op.code == Builtin::kReshape && slot == 0) tensor = op.outputs[0];
    }
    return std::nullopt;
  }

  StatusOr<std::vector<Bytes>> Invoke(std::span<const ByteSpan> inputs, const Context& context) override {
    if (inputs.size() != inputs_.size())
      return InvalidArgument("the model has %d inputs, but %d were given", inputs_.size(), inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const tflite::Tensor& tensor = inputs_[i];
      if (std::ssize(inputs[i]) != tensor.ByteSize()) {
        return InvalidArgument("input %d ('%s', %s %s) takes %d bytes, but %d were given", i, tensor.name,
                               NameOf(tensor.type), tflite::ShapeText(tensor.shape), tensor.ByteSize(),
                               inputs[i].size());
      }
      Set({entry_, entry().inputs[i]}, inputs[i]);
    }
    steps_ = 0;
    stack_.clear();
    MARKEB_RETURN_IF_ERROR(RunSubgraph(entry_, context));
    for (int tensor = 0; tensor < std::ssize(entry().tensors); ++tensor) {
      if (entry().tensors[tensor].is_variable && memory_.IsInUse({entry_, tensor})) Report({entry_, tensor});
    }
    std::vector<Bytes> results;
    for (int output : entry().outputs) {
      const ByteSpan data = memory_.Read({entry_, output});
      results.emplace_back(data.begin(), data.end());
    }
    return results;
  }

 private:
  const tflite::Subgraph& entry() const { return model_.subgraphs[entry_]; }

  void Enter(int subgraph) {
    entry_ = subgraph;
    inputs_.clear();
    outputs_.clear();
    for (int input : entry().inputs) inputs_.push_back(entry().tensors[input]);
    for (int output : entry().outputs) outputs_.push_back(entry().tensors[output]);
  }

  void ReportResult(int index, int step, const tflite::Operator& op) {
    if (!probe_.on_result || tflite::IsNpuOperator(op)) return;
    if (op.outputs.empty()) return probe_.on_result(index, step, {}, {});
    probe_.on_result(index, step, memory_.tensor({index, op.outputs[0]}), memory_.Read({index, op.outputs[0]}));
  }

  std::string KeyOf(TensorRef ref) const {
    const std::string& name = memory_.tensor(ref).name;
    return ref.subgraph == 0 ? name : model_.subgraphs[ref.subgraph].name + ": " + name;
  }

  void Report(TensorRef ref) {
    const tflite::Tensor& tensor = memory_.tensor(ref);
    if (!probe_.on_tensor || tensor.name.empty() || tensor.type == TensorType::kResource) return;
    if (const std::string key = KeyOf(ref); key_counts_[key] == 1) probe_.on_tensor(key, tensor, memory_.Read(ref));
  }

  // `data` has the tensor's size, and may overlap it.
  void Set(TensorRef ref, ByteSpan data) {
    if (!data.empty()) std::memmove(memory_.Write(ref).data(), data.data(), data.size());
  }

  // Copies one tensor after another, as TFLite Micro does.
  Status Pass(int from, std::span<const int> sources, int to, std::span<const int> targets) {
    for (size_t i = 0; i < targets.size(); ++i) {
      const ByteSpan data = memory_.Read({from, sources[i]});
      if (std::ssize(data) != memory_.tensor({to, targets[i]}).ByteSize()) {
        return Unsupported("the shape of '%s' changes at run time", memory_.tensor({to, targets[i]}).name);
      }
      Set({to, targets[i]}, data);
    }
    return OkStatus();
  }

  bool IsTrue(TensorRef ref) { return memory_.Read(ref)[0] != 0; }

  Status RunSubgraph(int index, const Context& context) {
    const tflite::Subgraph& subgraph = model_.subgraphs[index];
    stack_.push_back({index, 0});
    for (int step = 0; step < std::ssize(subgraph.operators); ++step) {
      MARKEB_RETURN_IF_ERROR(CountStep(context));
      stack_.back().step = step;
      const tflite::Operator& op = subgraph.operators[step];
      std::vector<Hazard> found;
      const Status status =
          tflite::IsNpuOperator(op) ? npu_.Run(stack_, probe_, found, context) : RunOnCpu(index, op, found, context);
      for (const Hazard& hazard : found) {
        const std::string text = Describe(subgraph, op) + ": " + hazard.text;
        const auto is_same = [&](const Hazard& known) { return known.text == text; };
        if (hazards_.size() < kMaxHazards && std::none_of(hazards_.begin(), hazards_.end(), is_same))
          hazards_.push_back({text, hazard.from_data});
      }
      if (!status.ok()) return Prefixed(status, Describe(subgraph, op));
      ReportResult(index, step, op);
      const bool strict = npu_.is_strict() || !tflite::IsNpuOperator(op);
      for (int output : op.outputs) {
        if (memory_.IsFinished({index, output}, step, strict) && !subgraph.tensors[output].is_variable)
          Report({index, output});
      }
    }
    stack_.pop_back();
    return OkStatus();
  }

  Status CountStep(const Context& context) {
    if (++steps_ > kMaxSteps)
      return LimitExceeded("the model has not finished after %d operators; a loop may have no end", kMaxSteps);
    const double steps = static_cast<double>(entry().operators.size());
    return context.Progress("run", stack_[0].step / steps);
  }

  Status RunOnCpu(int index, const tflite::Operator& op, std::vector<Hazard>& hazards, const Context& context) {
    switch (op.code) {
      case Builtin::kIf:
        return RunIf(index, op, context);
      case Builtin::kWhile:
        return RunWhile(index, op, context);
      case Builtin::kCallOnce:
        return initialised_.insert(op.options.first_subgraph).second ? RunSubgraph(op.options.first_subgraph, context)
                                                                     : OkStatus();
      case Builtin::kVarHandle:
      case Builtin::kReadVariable:
      case Builtin::kAssignVariable:
        return AccessResource(index, op);
      default:
        FindOverlaps(index, op, hazards);
        return Compute(index, op, context);
    }
  }

  Status RunIf(int index, const tflite::Operator& op, const Context& context) {
    const int branch = IsTrue({index, op.inputs[0]}) ? op.options.first_subgraph : op.options.second_subgraph;
    MARKEB_RETURN_IF_ERROR(Pass(index, std::span(op.inputs).subspan(1), branch, model_.subgraphs[branch].inputs));
    MARKEB_RETURN_IF_ERROR(RunSubgraph(branch, context));
    return Pass(branch, model_.subgraphs[branch].outputs, index, op.outputs);
  }

  Status RunWhile(int index, const tflite::Operator& op, const Context& context) {
    const int condition = op.options.first_subgraph;
    const int body = op.options.second_subgraph;
    const auto test = [&](std::span<const int> values) -> StatusOr<bool> {
      MARKEB_RETURN_IF_ERROR(CountStep(context));
      MARKEB_RETURN_IF_ERROR(Pass(index, values, condition, model_.subgraphs[condition].inputs));
      MARKEB_RETURN_IF_ERROR(RunSubgraph(condition, context));
      return IsTrue({condition, model_.subgraphs[condition].outputs[0]});
    };
    MARKEB_ASSIGN_OR_RETURN(bool repeats, test(op.inputs));
    MARKEB_RETURN_IF_ERROR(Pass(index, op.inputs, body, model_.subgraphs[body].inputs));
    MARKEB_RETURN_IF_ERROR(Pass(index, op.inputs, index, op.outputs));
    while (repeats) {
      MARKEB_RETURN_IF_ERROR(Pass(index, op.outputs, body, model_.subgraphs[body].inputs));
      MARKEB_RETURN_IF_ERROR(RunSubgraph(body, context));
      MARKEB_RETURN_IF_ERROR(Pass(body, model_.subgraphs[body].outputs, index, op.outputs));
      MARKEB_ASSIGN_OR_RETURN(repeats, test(op.outputs));
    }
    return OkStatus();
  }

  // A handle is an index into `resources_`.
  Status AccessResource(int index, const tflite::Operator& op) {
    std::vector<int> operands = op.inputs;
    operands.insert(operands.end(), op.outputs.begin(), op.outputs.end());
    const size_t outputs = op.code == Builtin::kAssignVariable ? 0 : 1;
    if (operands.size() != (op.code == Builtin::kVarHandle ? 1 : 2) || op.outputs.size() != outputs ||
        std::count(operands.begin(), operands.end(), kNoTensor) > 0 ||
        memory_.tensor({index, operands[0]}).ByteSize() != sizeof(uint32_t)) {
      return InvalidModel("its inputs and outputs are not those of a resource operator");
    }
    if (op.code == Builtin::kVarHandle) {
      const auto entry =
          handles_.try_emplace({op.options.container, op.options.shared_name}, static_cast<uint32_t>(handles_.size()))
              .first;
      resources_.resize(handles_.size());
      Store(memory_.Write({index, operands[0]}).data(), entry->second);
      return OkStatus();
    }
    const auto handle = Load<uint32_t>(memory_.Read({index, operands[0]}).data());
    if (handle >= resources_.size()) return InvalidModel("its resource does not come from a VAR_HANDLE");
    Bytes& resource = resources_[handle];
    const TensorRef value{index, operands[1]};
    if (op.code == Builtin::kAssignVariable) {
      const ByteSpan data = memory_.Read(value);
      resource.assign(data.begin(), data.end());
      return OkStatus();
    }
    if (resource.empty()) resource.assign(memory_.tensor(value).ByteSize(), InitialStateByte(memory_.tensor(value)));
    if (std::ssize(resource) != memory_.tensor(value).ByteSize())
      return Unsupported("the variable's shape changes at run time");
    Set(value, resource);
    return OkStatus();
  }

  // The kernels here finish before they store. Real ones store as they go, so their outputs need memory of their own.
  void FindOverlaps(int index, const tflite::Operator& op, std::vector<Hazard>& hazards) const {
    const bool only_renames =
        op.code == Builtin::kReshape || op.code == Builtin::kSqueeze || op.code == Builtin::kExpandDims;
    for (int output : op.outputs) {
      const ArenaRange written = memory_.RangeOf({index, output});
      for (int input : op.inputs) {
        const ArenaRange read = input == kNoTensor ? ArenaRange() : memory_.RangeOf({index, input});
        if (!written.Overlaps(read) || (only_renames && written == read) || hazards.size() >= kMaxHazards) continue;
        hazards.push_back({safe::StrFormat("the memory plan puts its output over its input '%s'",
                                           memory_.tensor({index, input}).name)});
      }
    }
  }

  Status Compute(int index, const tflite::Operator& op, const Context& context) {
    const tflite::Subgraph& subgraph = model_.subgraphs[index];
    std::vector<ByteSpan> inputs;
    for (int input : op.inputs) inputs.push_back(input == kNoTensor ? ByteSpan() : memory_.Read({index, input}));
    const bool keeps_sums = probe_.wants_sums && probe_.wants_sums(index, stack_.back().step);
    StatusOr<reference::KernelResult> result =
        reference::RunKernel(subgraph, op, inputs, {options_.litert_rounding, keeps_sums}, context);
    if (result.status().code() == error::kUnsupported) {
      StatusOr<std::vector<Bytes>> outputs = options_.host_callback ? CallHost(index, op) : result.status();
      if (outputs.status().code() == error::kUnsupported) {
        if (!probe_.on_skipped) return Unsupported("%s; run it through a host callback", MessageOf(result.status()));
        probe_.on_skipped(op.Name());
        outputs = MakeUpResults(subgraph, op, inputs);
      }
      if (!outputs.ok()) return outputs.status();
      result = reference::KernelResult{*std::move(outputs)};
    }
    if (!result.ok()) return result.status();
    if (!result->sums.empty()) probe_.on_sums(index, stack_.back().step, result->sums);
    if (result->overflowed) ReportOverflow(index, op, context);
    for (size_t slot = 0; slot < op.outputs.size(); ++slot) Set({index, op.outputs[slot]}, result->outputs[slot]);
    for (const auto& [slot, state] : result->states) {
      if (subgraph.tensors[op.inputs[slot]].is_variable) Set({index, op.inputs[slot]}, state);
    }
    return OkStatus();
  }

  void ReportOverflow(int index, const tflite::Operator& op, const Context& context) {
    const std::string name = Describe(model_.subgraphs[index], op);
    if (probe_.on_overflow) {
      probe_.on_overflow({name, op.Name() + " " + KeyOf({index, op.outputs[0]}), !reference::IsElementwise(op.code)});
    } else if (overflowed_operators_.insert(name).second) {
      context.Log(Severity::kWarning,
                  name +
                      " overflows the 32 bits of its CPU kernel on these inputs, so its result is not the true one; "
                      "calibrate the model on such inputs, or give the operator fewer terms or a 64-bit bias");
    }
  }

  StatusOr<std::vector<Bytes>> CallHost(int index, const tflite::Operator& op) {
    const int64_t instance = probe_.first_instance + index * tflite::kMaxOperators + op.source_index;
    HostModel& host = host_models_[instance];
    if (host.file.empty()) {
      const tflite::Model single = tflite::SingleOperatorModel(model_, model_.subgraphs[index], op);
      MARKEB_ASSIGN_OR_RETURN(host.file, tflite::WriteModel(single));
      host.inputs = single.subgraphs[0].inputs;
    }
    HostCall call{.name = op.Name(), .instance = instance, .model = host.file};
    for (int input : host.inputs) call.inputs.push_back(memory_.Read({index, input}));
    std::vector<Bytes> outputs;
    for (int output : op.outputs)
      call.outputs.emplace_back(outputs.emplace_back(memory_.tensor({index, output}).ByteSize()));
    MARKEB_RETURN_IF_ERROR(options_.host_callback(call));
    return outputs;
  }

  struct HostModel {
    Bytes file;
    std::vector<int> inputs;
  };

  const tflite::Model model_;
  const RunOptions options_;
  RunMemory memory_;
  NpuRunner npu_;
  int entry_ = 0;
  std::vector<tflite::Tensor> inputs_;
  std::vector<tflite::Tensor> outputs_;
  std::vector<Hazard> hazards_;
  Probe probe_;
  std::map<std::string, int> key_counts_;
  std::vector<Frame> stack_;
  int64_t steps_ = 0;
  std::set<int> initialised_;
  std::set<std::string> overflowed_operators_;  // Each is warned of once.
  std::map<std::pair<std::string, std::string>, uint32_t> handles_;
  std::vector<Bytes> resources_;
  std::map<int64_t, HostModel> host_models_;
};

}  // namespace

StatusOr<std::unique_ptr<Session>> OpenTfliteSession(tflite::Model model, const RunOptions& options) {
  if (options.habits.ignored_offsets) IgnoreOffsets(model);
  auto session = std::make_unique<TfliteSession>(std::move(model), options);
  MARKEB_RETURN_IF_ERROR(session->Allocate());
  return std::unique_ptr<Session>(std::move(session));
}

}  // namespace markeb::driver

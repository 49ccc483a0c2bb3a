#include "formats/tflite/runtime/session.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "formats/tflite/file/compiled.h"
#include "formats/tflite/file/operator_table.h"
#include "formats/tflite/file/outline.h"
#include "formats/tflite/file/reader.h"
#include "formats/tflite/file/writer.h"
#include "formats/tflite/micro/habits.h"
#include "formats/tflite/micro/state_block.h"
#include "formats/tflite/reference/kernels.h"
#include "formats/tflite/runtime/curves.h"
#include "formats/tflite/runtime/dead_channels.h"
#include "formats/tflite/runtime/input_ranges.h"
#include "formats/tflite/runtime/layers.h"
#include "formats/tflite/runtime/npu_operator.h"

namespace markeb::tflite {
namespace {

// In one invocation, so that a loop cannot run without end.
constexpr int64_t kMaxSteps = 300'000;
constexpr size_t kMaxOverlaps = 64;
// The host keeps an interpreter for each.
constexpr int64_t kMaxHostReshapes = 4096;

// Results for an operator that nothing can run. They depend on all of its inputs, so two models get the same ones
// exactly when they agree up to there. Integers might be used as indices, so they are small.
std::vector<Bytes> MakeUpResults(const Subgraph& subgraph, const Operator& op, std::vector<ByteSpan> inputs) {
  uint64_t hash = 14695981039346656037u;
  inputs.push_back(op.custom_options);
  for (ByteSpan input : inputs) {
    for (uint8_t byte : input) hash = (hash ^ byte) * 1099511628211u;
  }
  std::vector<Bytes> results;
  for (int output : op.outputs) {
    const Tensor& tensor = subgraph.tensors[output];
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

std::map<std::string, int64_t> PlacesOf(std::span<const SignatureEntry> entries, std::span<const int> tensors) {
  std::map<int, int64_t> place_of_tensor;
  for (int64_t place = 0; place < std::ssize(tensors); ++place) place_of_tensor.try_emplace(tensors[place], place);
  std::map<std::string, int64_t> places;
  for (const auto& [name, tensor] : entries) places[name] = place_of_tensor.try_emplace(tensor, -1).first->second;
  return places;
}

class TfliteSession final : public model::Session {
 public:
  TfliteSession(Model model, const model::RunOptions& options)
      : model_(std::move(model)),
        options_(options),
        npu_(model_, memory_, options.habits, model_.description == kCompiledDescription, options.noise_seed) {}

  Status Allocate() {
    MARKEB_ASSIGN_OR_RETURN(memory_, RunMemory::Make(model_, options_.habits, options_.noise_seed));
    Enter(0);
    return OkStatus();
  }

  std::vector<int> entries() const override {
    std::set<int> subgraphs = {0};
    for (const Signature& signature : model_.signatures) subgraphs.insert(signature.subgraph);
    return {subgraphs.begin(), subgraphs.end()};
  }

  std::map<std::string, model::SignatureUse> signatures() const override {
    std::map<std::string, model::SignatureUse> uses;
    for (const Signature& signature : model_.signatures) {
      const Subgraph& subgraph = model_.subgraphs[signature.subgraph];
      uses.try_emplace(signature.key,
                       model::SignatureUse{signature.subgraph, PlacesOf(signature.inputs, subgraph.inputs),
                                           PlacesOf(signature.outputs, subgraph.outputs)});
    }
    return uses;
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

  std::vector<model::Layer> layers() const override { return DescribeLayers(model_); }
  StatusOr<std::vector<std::vector<bool>>> DeadChannels(std::span<const Bytes> first_pixels,
                                                        const Context& context) const override {
    return FindDeadChannels(model_, first_pixels, context);
  }
  Status VisitCurves(bool wide, const model::CurveVisitor& visit, const Context& context) const override {
    return tflite::VisitCurves(model_, wide, visit, context);
  }
  const std::vector<model::Tensor>& inputs() const override { return inputs_; }
  const std::vector<model::Tensor>& outputs() const override { return outputs_; }
  bool has_state() const override { return HasState(model_); }

  std::optional<ByteSpan> FindState(const std::string& name, size_t size) override {
    for (int tensor = 0; tensor < std::ssize(entry().tensors); ++tensor) {
      const std::optional<int64_t> offset = OffsetInStateBlock(entry().tensors[tensor], name);
      if (!offset || !memory_.IsInUse({entry_, tensor})) continue;
      const ByteSpan block = memory_.Read({entry_, tensor});
      if (*offset + size <= block.size()) return block.subspan(*offset, size);
    }
    return std::nullopt;
  }

  void Attach(model::Probe probe) override {
    probe_ = std::move(probe);
    for (int subgraph = 0; subgraph < std::ssize(model_.subgraphs); ++subgraph) {
      for (int tensor = 0; tensor < std::ssize(model_.subgraphs[subgraph].tensors); ++tensor)
        ++key_counts_[KeyOf({subgraph, tensor})];
    }
  }

  std::vector<std::optional<model::ValueRange>> InputRanges() const override { return RangesOfInputs(model_, entry_); }

  StatusOr<std::vector<Bytes>> Invoke(std::span<const ByteSpan> inputs, const Context& context) override {
    if (inputs.size() != inputs_.size())
      return InvalidArgument("the model has %d inputs, but %d were given", inputs_.size(), inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const model::Tensor& tensor = inputs_[i];
      if (std::ssize(inputs[i]) != tensor.ByteSize()) {
        return InvalidArgument("input %d ('%s', %s %s) takes %d bytes, but %d were given", i, tensor.name,
                               NameOf(tensor.type), ShapeText(tensor.shape), tensor.ByteSize(), inputs[i].size());
      }
      MARKEB_RETURN_IF_ERROR(Assign({entry_, entry().inputs[i]}, tensor.shape, inputs[i]));
    }
    steps_ = 0;
    stack_.clear();
    MARKEB_RETURN_IF_ERROR(RunSubgraph(entry_, context));
    for (size_t i = 0; keeps_inputs_ && IsEntry(model_, entry_) && i < inputs.size(); ++i)
      CheckKept(inputs_[i], inputs[i], memory_.Read({entry_, entry().inputs[i]}));
    for (int tensor = 0; tensor < std::ssize(entry().tensors); ++tensor) {
      if (entry().tensors[tensor].is_variable && memory_.IsInUse({entry_, tensor})) Report({entry_, tensor});
    }
    std::vector<Bytes> results;
    for (int output : entry().outputs) {
      const ByteSpan data = memory_.Read({entry_, output});
      outputs_[results.size()].shape = entry().tensors[output].shape;
      results.emplace_back(data.begin(), data.end());
    }
    return results;
  }

 private:
  const Subgraph& entry() const { return model_.subgraphs[entry_]; }

  void Enter(int subgraph) {
    entry_ = subgraph;
    inputs_.clear();
    outputs_.clear();
    const auto as_stored = [&](int index) {
      model::Tensor tensor = OutlineOf(entry().tensors[index]);
      tensor.shape = memory_.StoredShape({entry_, index});
      return tensor;
    };
    for (int input : entry().inputs) inputs_.push_back(as_stored(input));
    for (int output : entry().outputs) outputs_.push_back(as_stored(output));
  }

  void ReportResult(int index, int step, const Operator& op) {
    if (!probe_.on_result || IsNpuOperator(op)) return;
    if (op.outputs.empty()) return probe_.on_result(index, step, 0, {});
    const TensorRef result{index, op.outputs[0]};
    probe_.on_result(index, step, BitsOf(memory_.tensor(result).type) / 8, memory_.Read(result));
  }

  std::string KeyOf(TensorRef ref) const { return KeyPrefix(model_, ref.subgraph) + memory_.tensor(ref).name; }

  void Report(TensorRef ref) {
    const Tensor& tensor = memory_.tensor(ref);
    if (!probe_.on_tensor || tensor.name.empty() || tensor.type == TensorType::kResource) return;
    if (const std::string key = KeyOf(ref); key_counts_[key] == 1)
      probe_.on_tensor(key, OutlineOf(tensor), memory_.Read(ref));
  }

  // `data` has the tensor's size, and may overlap it.
  void Set(TensorRef ref, ByteSpan data) {
    if (!data.empty()) std::memmove(memory_.Write(ref).data(), data.data(), data.size());
  }

  Status Assign(TensorRef ref, const Shape& shape, ByteSpan data) {
    MARKEB_RETURN_IF_ERROR(memory_.Resize(ref, shape));
    const Tensor& tensor = memory_.tensor(ref);
    if (std::ssize(data) != tensor.ByteSize()) {
      return Unsupported("the shape of '%s' changes from %s to %s at run time, but the file does not mark it as open",
                         tensor.name, ShapeText(tensor.shape), ShapeText(shape));
    }
    Set(ref, data);
    return OkStatus();
  }

  // Copies one tensor after another, as TFLite Micro does.
  Status Pass(int from, std::span<const int> sources, int to, std::span<const int> targets) {
    for (size_t i = 0; i < targets.size(); ++i) {
      const TensorRef source{from, sources[i]};
      MARKEB_RETURN_IF_ERROR(Assign({to, targets[i]}, memory_.tensor(source).shape, memory_.Read(source)));
    }
    return OkStatus();
  }

  StatusOr<bool> IsTrue(TensorRef ref) {
    const ByteSpan data = memory_.Read(ref);
    if (data.size() == 1) return data[0] != 0;
    return InvalidArgument("its condition has shape %s at run time; it must be one bool",
                           ShapeText(memory_.tensor(ref).shape));
  }

  Status RunSubgraph(int index, const Context& context) {
    const Subgraph& subgraph = model_.subgraphs[index];
    stack_.push_back({index, 0});
    for (int step = 0; step < std::ssize(subgraph.operators); ++step) {
      MARKEB_RETURN_IF_ERROR(CountStep(context));
      stack_.back().step = step;
      const Operator& op = subgraph.operators[step];
      std::vector<model::Hazard> found;
      const Status status =
          IsNpuOperator(op) ? npu_.Run(stack_, probe_, found, context) : RunOnCpu(index, op, found, context);
      for (const model::Hazard& hazard : found)
        AddHazard({Describe(subgraph, op) + ": " + hazard.text, hazard.from_data, hazard.is_unknown});
      if (!status.ok()) return Prefixed(status, Describe(subgraph, op));
      ReportResult(index, step, op);
      const bool strict = npu_.is_strict() || !IsNpuOperator(op);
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

  Status RunOnCpu(int index, const Operator& op, std::vector<model::Hazard>& hazards, const Context& context) {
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
        MARKEB_RETURN_IF_ERROR(ResizeResults(index, op));
        FindOverlaps(index, op, hazards);
        return Compute(index, op, context);
    }
  }

  Status RunIf(int index, const Operator& op, const Context& context) {
    MARKEB_ASSIGN_OR_RETURN(const bool holds, IsTrue({index, op.inputs[0]}));
    const int branch = holds ? op.options.first_subgraph : op.options.second_subgraph;
    MARKEB_RETURN_IF_ERROR(Pass(index, std::span(op.inputs).subspan(1), branch, model_.subgraphs[branch].inputs));
    MARKEB_RETURN_IF_ERROR(RunSubgraph(branch, context));
    return Pass(branch, model_.subgraphs[branch].outputs, index, op.outputs);
  }

  Status RunWhile(int index, const Operator& op, const Context& context) {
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
  Status AccessResource(int index, const Operator& op) {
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
    Resource& resource = resources_[handle];
    const TensorRef value{index, operands[1]};
    const Tensor& tensor = memory_.tensor(value);
    if (op.code == Builtin::kAssignVariable) {
      const ByteSpan data = memory_.Read(value);
      resource = {tensor.shape, Bytes(data.begin(), data.end()), true};
      return OkStatus();
    }
    if (!resource.is_set) resource = {tensor.shape, Bytes(tensor.ByteSize(), InitialStateByte(tensor)), true};
    return Assign(value, resource.shape, resource.data);
  }

  // The kernels here finish before they store. Real ones store as they go, so their outputs need memory of their own.
  void FindOverlaps(int index, const Operator& op, std::vector<model::Hazard>& hazards) const {
    for (int output : op.outputs) {
      const ArenaRange written = memory_.RangeOf({index, output});
      for (int input : op.inputs) {
        const ArenaRange read = input == kNoTensor ? ArenaRange() : memory_.RangeOf({index, input});
        if (!written.Overlaps(read) || (OnlyRenames(op) && written == read) || hazards.size() >= kMaxOverlaps) continue;
        hazards.push_back({safe::StrFormat("the memory plan puts its output over its input '%s'",
                                           memory_.tensor({index, input}).name)});
      }
    }
  }

  std::vector<ByteSpan> ReadInputs(int index, const Operator& op) {
    std::vector<ByteSpan> inputs;
    for (int input : op.inputs) inputs.push_back(input == kNoTensor ? ByteSpan() : memory_.Read({index, input}));
    return inputs;
  }

  // Without a rule for the operator, the file is trusted.
  Status ResizeResults(int index, const Operator& op) {
    const Subgraph& subgraph = model_.subgraphs[index];
    if (std::ranges::none_of(op.outputs, [&](int output) { return subgraph.tensors[output].is_dynamic; }))
      return OkStatus();
    MARKEB_ASSIGN_OR_RETURN(const std::vector<Shape> shapes,
                            reference::ResultShapes(subgraph, op, ReadInputs(index, op)));
    for (size_t slot = 0; slot < shapes.size(); ++slot)
      MARKEB_RETURN_IF_ERROR(memory_.Resize({index, op.outputs[slot]}, shapes[slot]));
    return OkStatus();
  }

  Status Compute(int index, const Operator& op, const Context& context) {
    const Subgraph& subgraph = model_.subgraphs[index];
    const std::vector<ByteSpan> inputs = ReadInputs(index, op);
    reference::KernelOptions options = {options_.litert_rounding};
    if (probe_.wants_sums && probe_.wants_sums())
      options.on_sums = std::bind_front(probe_.on_sums, index, stack_.back().step);
    StatusOr<reference::KernelResult> result = reference::RunKernel(subgraph, op, inputs, options, context);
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
    if (!result->sums.empty()) options.on_sums(result->sums);
    if (result->overflowed) ReportOverflow(index, op, context);
    for (size_t slot = 0; slot < op.outputs.size(); ++slot) Set({index, op.outputs[slot]}, result->outputs[slot]);
    for (const auto& [slot, state] : result->states) {
      if (subgraph.tensors[op.inputs[slot]].is_variable) Set({index, op.inputs[slot]}, state);
    }
    return OkStatus();
  }

  void ReportOverflow(int index, const Operator& op, const Context& context) {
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

  StatusOr<std::vector<Bytes>> CallHost(int index, const Operator& op) {
    std::vector<Shape> shapes;
    for (const std::vector<int>* tensors : {&op.inputs, &op.outputs}) {
      for (int tensor : *tensors) {
        if (tensor != kNoTensor && memory_.tensor({index, tensor}).is_dynamic)
          shapes.push_back(memory_.tensor({index, tensor}).shape);
      }
    }
    const int64_t first_instance = probe_.first_instance + index * kMaxOperators + op.source_index;
    std::map<std::vector<Shape>, HostModel>& forms = host_models_[first_instance];
    if (!forms.empty() && !forms.contains(shapes) && ++host_reshapes_ > kMaxHostReshapes)
      return LimitExceeded("operators that the host runs have changed their shapes over %d times", kMaxHostReshapes);
    HostModel& host =
        forms.try_emplace(shapes, HostModel{first_instance + (static_cast<int64_t>(forms.size()) << 32)}).first->second;
    if (host.file.empty()) {
      const Model single = SingleOperatorModel(model_, model_.subgraphs[index], op);
      MARKEB_ASSIGN_OR_RETURN(host.file, WriteModel(single));
      host.inputs = single.subgraphs[0].inputs;
    }
    model::HostCall call{.name = op.Name(), .instance = host.instance, .model = host.file};
    for (int input : host.inputs) call.inputs.push_back(memory_.Read({index, input}));
    std::vector<Bytes> outputs;
    for (int output : op.outputs)
      call.outputs.emplace_back(outputs.emplace_back(memory_.tensor({index, output}).ByteSize()));
    MARKEB_RETURN_IF_ERROR(options_.host_callback(call));
    return outputs;
  }

  struct Resource {
    Shape shape;
    Bytes data;
    bool is_set = false;
  };

  struct HostModel {
    int64_t instance = 0;
    Bytes file;
    std::vector<int> inputs;
  };

  Model model_;  // `memory_` changes the shapes of its dynamic tensors.
  const bool keeps_inputs_ = NotesOf(model_).keeps_inputs;
  const model::RunOptions options_;
  RunMemory memory_;
  NpuRunner npu_;
  int entry_ = 0;
  std::vector<model::Tensor> inputs_;
  std::vector<model::Tensor> outputs_;
  std::map<std::string, int> key_counts_;
  std::vector<Frame> stack_;
  int64_t steps_ = 0;
  std::set<int> initialised_;
  std::set<std::string> overflowed_operators_;  // Each is warned of once.
  std::map<std::pair<std::string, std::string>, uint32_t> handles_;
  std::vector<Resource> resources_;
  std::map<int64_t, std::map<std::vector<Shape>, HostModel>> host_models_;
  int64_t host_reshapes_ = 0;
};

}  // namespace

bool HasState(const Model& model) {
  return std::ranges::any_of(model.subgraphs, [](const Subgraph& subgraph) {
    return std::ranges::any_of(subgraph.tensors, &Tensor::is_variable) ||
           std::ranges::count(subgraph.operators, Builtin::kVarHandle, &Operator::code) > 0;
  });
}

std::string KeyPrefix(const Model& model, int subgraph) {
  return subgraph == 0 ? "" : model.subgraphs[subgraph].name + ": ";
}

StatusOr<std::unique_ptr<model::Session>> OpenSession(Model model, const model::RunOptions& options) {
  if (options.habits.ignored_offsets) IgnoreOffsets(model);
  auto session = std::make_unique<TfliteSession>(std::move(model), options);
  MARKEB_RETURN_IF_ERROR(session->Allocate());
  return std::unique_ptr<model::Session>(std::move(session));
}

}  // namespace markeb::tflite

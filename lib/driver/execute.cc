#include "driver/execute.h"

#include <algorithm>

#include "driver/needs.h"
#include "driver/raw_model.h"
#include "driver/tensor_files.h"
#include "isa/payload.h"
#include "sim/hazards.h"
#include "sim/simulator.h"

namespace markeb::driver {
namespace {

template <typename Spans>
Status CheckSizes(const char* role, const std::vector<report::Tensor>& tensors, const Spans& given) {
  for (size_t i = 0; i < given.size(); ++i) {
    if (std::ssize(given[i]) == tensors[i].size_bytes) continue;
    return InvalidArgument("%s %d ('%s') has %d bytes, but %d were given", role, i, tensors[i].name,
                           tensors[i].size_bytes, given[i].size());
  }
  return OkStatus();
}

// The file to run. `storage` holds it if it had to be made.
StatusOr<ByteSpan> RunnableFile(const Model& model, const Model* original, Bytes& storage) {
  if (model.format != Format::kRaw) return model.file;
  MARKEB_ASSIGN_OR_RETURN(storage, RawModelAsTflite(model, original));
  return ByteSpan(storage);
}

// A raw archive meets no interpreter, and its firmware passes the bases.
Habits HabitsFor(const Model& model, const Options& options) {
  return model.format == Format::kTflite && model.compiled ? options.habits : Habits();
}

}  // namespace

StatusOr<std::unique_ptr<Runner>> Runner::Create(const Model& model, const Options& options) {
  auto runner = std::make_unique<Runner>();
  RunOptions run_options = {.litert_rounding = options.litert_fully_connected, .habits = HabitsFor(model, options)};
  run_options.host_callback = [self = runner.get()](const HostCall& call) {
    return self->callback_ ? self->callback_(call) : Unsupported("no host callback was given");
  };
  Bytes storage;
  MARKEB_ASSIGN_OR_RETURN(const ByteSpan file, RunnableFile(model, nullptr, storage));
  MARKEB_ASSIGN_OR_RETURN(runner->session_, OpenSession(file, run_options, {}));
  MARKEB_RETURN_IF_ERROR(runner->Enter(model));
  return runner;
}

Status Runner::Enter(Model model) {
  if (!session_->Select(model.entry))
    return Unsupported("the signature takes a resource as an input, so it cannot run by itself");
  model_ = std::move(model);
  results_.reset();
  return OkStatus();
}

Status Runner::Select(const std::string& key) {
  MARKEB_ASSIGN_OR_RETURN(Model model, WithSignature(model_, key));
  return Enter(std::move(model));
}

Status Runner::CheckCounts(size_t inputs, std::optional<size_t> outputs) const {
  if (inputs == model_.inputs.size() && (!outputs || outputs == model_.outputs.size())) return OkStatus();
  return InvalidArgument("the counts of inputs and outputs are %d and %d; the model's are %d and %d", inputs,
                         outputs.value_or(0), model_.inputs.size(), model_.outputs.size());
}

Status Runner::Run(std::span<const ByteSpan> inputs, std::optional<std::span<const std::span<uint8_t>>> outputs,
                   HostCallback callback, const Context& context) {
  results_.reset();
  MARKEB_RETURN_IF_ERROR(CheckCounts(inputs.size(), outputs ? std::optional(outputs->size()) : std::nullopt));
  MARKEB_RETURN_IF_ERROR(CheckSizes("input", model_.inputs, inputs));
  if (outputs) MARKEB_RETURN_IF_ERROR(CheckSizes("output", model_.outputs, *outputs));
  callback_ = std::move(callback);
  MARKEB_ASSIGN_OR_RETURN(std::vector<Bytes> results, session_->Invoke(inputs, context));
  for (const std::vector<Hazard>& hazards = session_->hazards(); hazards_logged_ < hazards.size();) {
    context.Log(Severity::kWarning, "the hardware may compute something else: " + hazards[hazards_logged_++].text);
  }
  for (size_t i = 0; outputs && i < outputs->size(); ++i) {
    if (results[i].size() != (*outputs)[i].size()) {
      return Unsupported("output '%s' has shape %s at run time; give no outputs, and take it from markeb_runner_output",
                         model_.outputs[i].name, tflite::ShapeText(session_->outputs()[i].shape));
    }
    std::copy(results[i].begin(), results[i].end(), (*outputs)[i].begin());
  }
  results_ = std::move(results);
  return OkStatus();
}

StatusOr<std::string> Runner::Output(size_t index, const std::string& format) const {
  if (!results_) return InvalidArgument("there are no outputs until a run has succeeded");
  if (index >= results_->size())
    return InvalidArgument("there is no output %d; the model has %d", index, results_->size());
  report::Tensor tensor = model_.outputs[index];
  if (session_->outputs()[index].is_dynamic) tensor.shape = session_->outputs()[index].shape;
  return FormatTensor(tensor, (*results_)[index], format);
}

StatusOr<Verification> VerifyModels(const Model& original, const Model& compiled, const Options& options,
                                    std::span<const ByteSpan> inputs, const HostCallback& callback,
                                    const Context& context) {
  if (original.compiled) return InvalidArgument("the first model is compiled; give the original first");
  VerifyOptions verify_options = {.host_callback = callback,
                                  .litert_rounding = options.litert_fully_connected,
                                  .habits = HabitsFor(compiled, options),
                                  .runs = options.runs,
                                  .most_runs = options.most_runs,
                                  .seed = options.seed,
                                  .subgraph_of_inputs = original.entry};
  for (size_t first = 0; first < inputs.size(); first += original.inputs.size()) {
    const std::span<const ByteSpan> set = inputs.subspan(first, original.inputs.size());
    MARKEB_RETURN_IF_ERROR(CheckSizes("input", original.inputs, set));
    std::vector<Bytes>& copies = verify_options.inputs.emplace_back();
    for (ByteSpan input : set) copies.emplace_back(input.begin(), input.end());
  }
  Bytes storage;
  MARKEB_ASSIGN_OR_RETURN(const ByteSpan file, RunnableFile(compiled, &original, storage));
  MARKEB_ASSIGN_OR_RETURN(Verification result, Verify(original.file, file, verify_options, context));
  if (!compiled.compiled) result.message += "; the second model has no command stream, so nothing ran on the NPU";
  // A stream that cannot be read is in the verdict already.
  const StatusOr<std::vector<Stream>> streams = FindStreams(compiled.tflite);
  if (compiled.format == Format::kTflite && streams.ok())
    result.needs = RuntimeNeeds(compiled.tflite, Origin::kRead, *streams);
  return result;
}

Status SimulatePayload(ByteSpan bytes, std::span<const std::span<uint8_t>> regions, const Context& context) {
  MARKEB_ASSIGN_OR_RETURN(const isa::Payload payload, isa::ParsePayload(bytes));
  sim::Environment environment;
  sim::Regions memory;
  for (int region = 0; region < std::ssize(regions); ++region) {
    environment.region_bytes[region] = std::ssize(regions[region]);
    if (region == target::kConstantRegion) {
      memory.constants = regions[region];
    } else if (!regions[region].empty()) {
      memory.writable[region] = regions[region];
      environment.inputs.push_back({region, 0, std::ssize(regions[region])});
    }
  }
  MARKEB_ASSIGN_OR_RETURN(const sim::Findings findings,
                          sim::CheckHazards(*payload.npu, payload.stream, environment, context));
  if (!findings.hazards.empty()) return InvalidModel("%s", findings.hazards.front().ToString());
  return sim::Simulator().Run(*payload.npu, payload.stream, memory, {}, context).status();
}

}  // namespace markeb::driver

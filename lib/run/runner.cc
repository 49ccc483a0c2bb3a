#include "run/runner.h"

#include <algorithm>

#include "run/tensor_files.h"

namespace markeb::run {

StatusOr<std::unique_ptr<Runner>> Runner::Create(const model::Entry& entry, model::RunOptions options) {
  auto runner = std::make_unique<Runner>(entry);
  options.host_callback = [self = runner.get()](const model::HostCall& call) {
    return self->callback_ ? self->callback_(call) : Unsupported("no host callback was given");
  };
  MARKEB_ASSIGN_OR_RETURN(runner->session_, entry.model->Open(options, {}));
  MARKEB_RETURN_IF_ERROR(runner->Enter(entry));
  if (entry.inner_keys.empty()) return runner;
  runner->session_->Attach(
      {.on_tensor = [self = runner.get()](const std::string& key, const model::Tensor& tensor, ByteSpan data) {
        if (std::ranges::count(self->entry_.inner_keys, key) > 0)
          self->inner_[key] = {tensor.shape, Bytes(data.begin(), data.end())};
      }});
  return runner;
}

Status Runner::Enter(model::Entry entry) {
  if (!session_->Select(entry.subgraph))
    return Unsupported("the signature takes a resource as an input, so it cannot run by itself");
  entry_ = std::move(entry);
  results_.reset();
  return OkStatus();
}

Status Runner::Select(const std::string& key) {
  MARKEB_ASSIGN_OR_RETURN(model::Entry entry, entry_.WithSignature(key));
  return Enter(std::move(entry));
}

Status Runner::CheckCounts(size_t inputs, std::optional<size_t> outputs) const {
  if (inputs == entry_.inputs.size() && (!outputs || outputs == entry_.outputs.size())) return OkStatus();
  return InvalidArgument("the counts of inputs and outputs are %d and %d; the model's are %d and %d", inputs,
                         outputs.value_or(0), entry_.inputs.size(), entry_.outputs.size());
}

Status Runner::AddInnerResults(std::vector<Bytes>& results) {
  for (const std::string& key : entry_.inner_keys) {
    const auto made = inner_.find(key);
    const size_t own = std::ranges::find(entry_.outputs, entry_.outputs[results.size()].name, &model::Tensor::name) -
                       entry_.outputs.begin();
    if (made == inner_.end() && own < results.size()) {
      result_shapes_.push_back(Shape(result_shapes_[own]));
      results.push_back(Bytes(results[own]));
      continue;
    }
    if (made == inner_.end()) {
      return Unsupported("tensor '%s' was not computed in this run, or shares its name with another",
                         entry_.outputs[results.size()].name);
    }
    result_shapes_.push_back(made->second.first);
    results.push_back(made->second.second);
  }
  return OkStatus();
}

Status Runner::Run(std::span<const ByteSpan> inputs, std::optional<std::span<const std::span<uint8_t>>> outputs,
                   model::HostCallback callback, const Context& context) {
  results_.reset();
  MARKEB_RETURN_IF_ERROR(CheckCounts(inputs.size(), outputs ? std::optional(outputs->size()) : std::nullopt));
  MARKEB_RETURN_IF_ERROR(CheckSizes("input", entry_.inputs, inputs));
  if (outputs) MARKEB_RETURN_IF_ERROR(CheckSizes("output", entry_.outputs, *outputs));
  callback_ = std::move(callback);
  inner_.clear();
  MARKEB_ASSIGN_OR_RETURN(std::vector<Bytes> results, session_->Invoke(inputs, context));
  for (const std::vector<model::Hazard>& hazards = session_->hazards(); hazards_logged_ < hazards.size();) {
    context.Log(Severity::kWarning, "the hardware may compute something else: " + hazards[hazards_logged_++].text);
  }
  result_shapes_.clear();
  for (const model::Tensor& output : session_->outputs())
    result_shapes_.push_back(output.is_dynamic ? output.shape : entry_.outputs[result_shapes_.size()].shape);
  MARKEB_RETURN_IF_ERROR(AddInnerResults(results));
  for (size_t i = 0; outputs && i < outputs->size(); ++i) {
    if (results[i].size() != (*outputs)[i].size()) {
      return Unsupported("output '%s' has shape %s at run time; give no outputs, and take it from markeb_runner_output",
                         entry_.outputs[i].name, ShapeText(result_shapes_[i]));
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
  model::Tensor tensor = entry_.outputs[index];
  tensor.shape = result_shapes_[index];
  return FormatTensor(tensor, (*results_)[index], format);
}

}  // namespace markeb::run

#include "formats/pte/host.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "formats/pte/outline.h"

namespace markeb::pte {
namespace {

// Writes the arguments as markeb.h describes them, and numbers their tensors.
class Describer {
 public:
  Describer(const Frame& frame, std::span<const int> results) : frame_(frame) {
    for (const int result : results) outputs_.try_emplace(frame.Resolved(result), outputs_.size());
  }

  std::string List(std::span<const int> values) {
    std::vector<std::string> items;
    for (const int value : values) items.push_back(value < 0 || ++items_ > kMostItems ? "null" : Item(value));
    return "[" + absl::StrJoin(items, ", ") + "]";
  }

  bool is_whole() const { return items_ <= kMostItems; }
  // Each value, and its number.
  const std::map<int, size_t>& inputs() const { return inputs_; }
  const std::map<int, size_t>& outputs() const { return outputs_; }

 private:
  // A move can put a list inside itself.
  static constexpr int kMostItems = 1024;

  std::string Item(int index) {
    const Value& value = frame_.value(index);
    if (const auto* integer = std::get_if<int64_t>(&value)) return std::to_string(*integer);
    if (const auto* truth = std::get_if<bool>(&value)) return *truth ? "true" : "false";
    if (const auto* list = std::get_if<pte::List>(&value)) return List(list->items);
    if (const auto* text = std::get_if<std::string>(&value))
      return "\"" + absl::StrReplaceAll(*text, {{"\\", "\\\\"}, {"\"", "\\\""}}) + "\"";
    if (const auto* real = std::get_if<double>(&value)) {
      if (std::isfinite(*real)) return safe::StrFormat("%.17e", *real);
      return std::isnan(*real) ? "\"nan\"" : *real < 0 ? "-1e999" : "1e999";
    }
    const auto* tensor = std::get_if<Tensor>(&value);
    if (tensor == nullptr) return "null";
    const size_t input = inputs_.try_emplace(frame_.Resolved(index), inputs_.size()).first->second;
    const auto output = outputs_.find(frame_.Resolved(index));
    return safe::StrFormat(R"({"input": %d, "type": "%s", "shape": %s%s})", input, NameOf(tensor->type),
                           ShapeText(tensor->shape),
                           output == outputs_.end() ? "" : R"(, "output": )" + std::to_string(output->second));
  }

  const Frame& frame_;
  std::map<int, size_t> inputs_;
  std::map<int, size_t> outputs_;
  int items_ = 0;
};

}  // namespace

Status RunOnHost(const Instruction& call, int64_t instance, const model::HostCallback& host, Frame& frame) {
  std::vector<int> results = TensorsIn(frame.method(), frame.Resolved(call.arguments.back()));
  std::erase_if(results, [&](int result) { return frame.tensor(result) == nullptr; });
  if (results.empty())
    return Unsupported("its result is no tensor, as with dynamic shapes and with loops; markeb runs neither");
  Describer describer(frame, results);
  model::HostCall request = {.name = frame.method().kernels[call.target], .instance = instance};
  request.arguments = describer.List(std::span(call.arguments).first(call.arguments.size() - 1));
  if (!describer.is_whole()) return LimitExceeded("it has too many arguments");
  int64_t bytes = 0;
  for (const auto* tensors : {&describer.inputs(), &describer.outputs()}) {
    for (const auto& [value, number] : *tensors) bytes += frame.tensor(value)->ByteSize();
  }
  MARKEB_RETURN_IF_ERROR(model::CheckRunMemory(bytes));

  std::vector<Bytes> inputs(describer.inputs().size());
  std::vector<Bytes> outputs(describer.outputs().size());
  for (const auto& [value, number] : describer.inputs()) inputs[number] = frame.Read(value);
  for (const auto& [value, number] : describer.outputs()) outputs[number].resize(frame.tensor(value)->ByteSize());
  request.inputs.assign(inputs.begin(), inputs.end());
  request.outputs.assign(outputs.begin(), outputs.end());
  const Status status = host ? host(request) : Unsupported("no host");
  if (status.code() == error::kUnsupported) {
    return Unsupported(
        "markeb has no kernel for it, and the host has not run it; give a cpu_operator hook, or in Python one of "
        "`kernels`, or install PyTorch if it is missing");
  }
  MARKEB_RETURN_IF_ERROR(status);
  for (const auto& [value, number] : describer.outputs()) frame.Write(value, outputs[number]);
  return OkStatus();
}

}  // namespace markeb::pte

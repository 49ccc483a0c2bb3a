#include "run/verify/comparison.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "absl/strings/str_join.h"
#include "run/verify/edges.h"
#include "run/verify/interfaces.h"
#include "support/text.h"

namespace markeb::run {
namespace {

double ElementValue(const model::Tensor& tensor, const uint8_t* element) {
  if (tensor.type == TensorType::kFloat32) return Load<float>(element);
  return static_cast<double>(LoadElement(IntegerTypeOf(tensor.type).value_or(DataType::kUint8), element));
}

// Both have the tensor's size. Floats too must agree bit for bit: the same kernels compute them on both sides.
std::optional<Difference> CompareTensor(const model::Tensor& tensor, ByteSpan expected, ByteSpan actual) {
  if (std::equal(expected.begin(), expected.end(), actual.begin())) return std::nullopt;
  const size_t size = std::max(BitsOf(tensor.type) / 8, 1);
  Difference difference{.tensor = tensor.name, .elements = tensor.ElementCount()};
  for (size_t at = 0; at + size <= expected.size(); at += size) {
    if (std::memcmp(&expected[at], &actual[at], size) == 0) continue;
    const double wanted = ElementValue(tensor, &expected[at]);
    const double found = ElementValue(tensor, &actual[at]);
    difference.largest_error = std::max(difference.largest_error, std::abs(wanted - found));
    if (difference.differing_elements++ > 0) continue;
    difference.expected = wanted;
    difference.actual = found;
    difference.index = tensor.shape;
    int64_t rest = static_cast<int64_t>(at / size);
    for (size_t axis = tensor.shape.size(); axis-- > 0; rest /= tensor.shape[axis])
      difference.index[axis] = rest % tensor.shape[axis];
  }
  return difference;
}

}  // namespace

Comparison::Comparison(model::Session& source, model::Probe source_probe, model::Session& compiled,
                       model::Probe compiled_probe, std::vector<std::string> added_outputs)
    : source_(source), compiled_(compiled), added_outputs_(std::move(added_outputs)) {
  compiled_probe.on_tensor = std::bind_front(&Comparison::Record, this);
  compiled_probe.on_skipped = [this](const std::string& name) { ++skipped_[name].second; };
  compiled_probe.on_overflow = [this](const model::Overflow& overflow) { ++compiled_overflows_[overflow.key]; };
  compiled_.Attach(std::move(compiled_probe));
  source_probe.on_tensor = std::bind_front(&Comparison::Match, this);
  source_probe.on_skipped = [this](const std::string& name) { ++skipped_[name].first; };
  source_probe.on_overflow = std::bind_front(&Comparison::NoteOverflow, this);
  source_.Attach(std::move(source_probe));
}

StatusOr<Comparison::Outcome> Comparison::Run(const std::vector<Bytes>& inputs, bool inputs_are_made_up,
                                              const Context& context) {
  const std::vector<ByteSpan> spans(inputs.begin(), inputs.end());
  recorded_.clear();
  compiled_overflows_.clear();
  diverged_ = false;
  std::vector<Bytes> converted;
  converted.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    converted.push_back(ToCompiledForm(source_.inputs()[i], compiled_.inputs()[i], inputs[i]));
  const StatusOr<std::vector<Bytes>> actual =
      compiled_.Invoke(std::vector<ByteSpan>(converted.begin(), converted.end()), context);
  if (actual.status().code() == error::kCancelled) return actual.status();
  awaited_.clear();
  if (actual.ok()) AwaitAddedOutputs(*actual);
  const StatusOr<std::vector<Bytes>> expected = source_.Invoke(spans, context);
  for (const std::vector<model::Hazard>& hazards = compiled_.hazards(); hazards_seen_ < hazards.size();
       ++hazards_seen_) {
    // Inputs that the source model does not take say nothing against the compiled one.
    const model::Hazard& hazard = hazards[hazards_seen_];
    if (hazard.from_data && (!expected.ok() || diverged_)) continue;
    if (!hazard.is_unknown) {
      result_.hazards.push_back(hazard.text);
    } else if (unknown_.empty()) {
      unknown_ = hazard.text;
    }
  }
  if (!expected.ok()) {
    const absl::StatusCode code = expected.status().code();
    const bool dislikes_inputs = code == error::kInvalidArgument && inputs_are_made_up;
    if (!dislikes_inputs && code != error::kUnsupported && code != error::kLimitExceeded) return expected.status();
    obstacle_ = "the source model cannot be run: " + MessageOf(expected.status()) +
                (dislikes_inputs ? "; give real inputs" : "");
  } else if (diverged_ && actual.status().code() == error::kInvalidArgument) {
    // The two sides have gone different ways, so that an index, say, may be out of range on only one.
  } else if (actual.ok()) {
    if (!awaited_.empty())
      obstacle_ = "the compiled model's output '" + awaited_.begin()->first + "' is no one tensor of the source";
    for (size_t i = 0; i < expected->size(); ++i) {
      const model::Tensor& output = source_.outputs()[i];
      Compare(output, (*expected)[i], ToSourceForm(output, compiled_.outputs()[i], (*actual)[i]));
    }
  } else {
    const absl::StatusCode code = actual.status().code();
    const bool is_fault = code == error::kInvalidModel || code == error::kInvalidArgument;
    if (!is_fault && code != error::kUnsupported && code != error::kLimitExceeded) return actual.status();
    (is_fault ? fault_ : obstacle_) = "the compiled model cannot be run: " + MessageOf(actual.status());
  }
  ++result_.runs;
  if (inputs_are_made_up && model::RefusesInputs(expected.status())) return Outcome::kRefused;
  const bool state_differs = diverged_ && source_.has_state();
  return fault_.empty() && obstacle_.empty() && !state_differs ? Outcome::kRan : Outcome::kEnded;
}

bool Comparison::is_sound() const {
  const auto is_even = [](const auto& skipped) { return skipped.second.first == skipped.second.second; };
  return fault_.empty() && obstacle_.empty() && overflow_.empty() &&
         std::all_of(skipped_.begin(), skipped_.end(), is_even);
}

Verification Comparison::Conclude() && {
  for (const auto& [name, counts] : skipped_) {
    result_.skipped_operators.push_back(name);
    // Made-up results prove nothing unless both sides got them.
    if (counts.first == counts.second || !fault_.empty() || !obstacle_.empty()) continue;
    obstacle_ = safe::StrFormat(
        "there is no reference kernel for %s, and the two models do not both leave it to the CPU; pass a host "
        "callback",
        name);
    result_.difference.reset();
  }
  const bool is_checked = obstacle_.empty() && overflow_.empty() && unknown_.empty();
  result_.verdict = is_wrong() ? Verdict::kDiffer : is_checked ? Verdict::kAgree : Verdict::kUnchecked;
  result_.message = Message();
  return std::move(result_);
}

void Comparison::Record(const std::string& key, const model::Tensor& tensor, ByteSpan data) {
  constexpr size_t kMostRoundsKept = 4;
  Recorded& recorded = recorded_[key];
  recorded.tensor = tensor;
  if (recorded.values.size() < kMostRoundsKept) recorded.values.emplace_back(data.begin(), data.end());
}

void Comparison::AwaitAddedOutputs(const std::vector<Bytes>& outputs) {
  const size_t first = source_.outputs().size();
  for (size_t i = first; i < outputs.size(); ++i)
    awaited_[added_outputs_[i - first]] = {compiled_.outputs()[i], outputs[i]};
}

void Comparison::MatchAddedOutput(const std::string& key, const model::Tensor& tensor, ByteSpan data) {
  const auto output = awaited_.extract(Printable(key));
  if (output.empty()) return;
  const auto& [own, bytes] = output.mapped();
  if (HoldsSameValues(tensor, own) || IsOtherForm(tensor, own))
    return Compare(tensor, data, ToSourceForm(tensor, own, bytes));
  fault_ =
      "the compiled model's output '" + output.key() + "' has another type, size or scale than the source's tensor";
}

void Comparison::Match(const std::string& key, const model::Tensor& tensor, ByteSpan data) {
  if (!awaited_.empty()) MatchAddedOutput(key, tensor, data);
  const auto found = recorded_.find(key);
  if (found == recorded_.end() && tensor.is_variable) {
    if (const std::optional<ByteSpan> state = compiled_.FindState(tensor.name, data.size()))
      Compare(tensor, data, *state);
  }
  if (found == recorded_.end() || found->second.values.empty() || !HoldsSameValues(tensor, found->second.tensor))
    return;
  Compare(tensor, data, found->second.values.front());
  found->second.values.pop_front();
}

// Where both models run the operator on the CPU, its results are still the same, and what follows can be compared.
// A sum that wraps never passes for exact, though.
void Comparison::NoteOverflow(const model::Overflow& overflow) {
  const bool is_shared = compiled_overflows_[overflow.key]-- > 0;
  if (!is_shared) diverged_ = true;
  if (is_shared && !overflow.in_sum) {
    if (shared_overflow_.empty()) shared_overflow_ = overflow.op;
  } else if (overflow_.empty()) {
    overflow_ = safe::StrFormat(
        "the source model overflows: in run %d, %s passes the 32 bits of its CPU kernel, so there is no true result "
        "to compare with; give other inputs, or give the operator fewer terms or a 64-bit bias",
        result_.runs + 1, overflow.op);
  }
}

void Comparison::Compare(const model::Tensor& tensor, ByteSpan expected, ByteSpan actual) {
  if (diverged_) return;
  ++result_.tensors_compared;
  if (result_.difference) return;
  if (expected.size() != actual.size()) {
    if (fault_.empty()) {
      fault_ = safe::StrFormat("in run %d, tensor '%s' has %d bytes and should have %d", result_.runs + 1, tensor.name,
                               actual.size(), expected.size());
    }
    return;
  }
  result_.difference = CompareTensor(tensor, expected, actual);
  if (result_.difference) result_.difference->run = result_.runs;
}

std::string Comparison::Message() const {
  if (const std::optional<Difference>& d = result_.difference) {
    return safe::StrFormat(
        "tensor '%s' differs in %d of %d elements, by up to %g; the first, at %s in run %d, is %g and should be %g",
        d->tensor, d->differing_elements, d->elements, d->largest_error, ShapeText(d->index), d->run + 1, d->actual,
        d->expected);
  }
  if (!fault_.empty()) return fault_;
  if (!result_.hazards.empty()) return "the compiled model has a hazard: " + result_.hazards[0];
  if (!overflow_.empty()) return overflow_;
  if (!obstacle_.empty()) return obstacle_;
  if (!unknown_.empty()) {
    return "the outputs agree in the simulator, but nobody has confirmed what the hardware does here: " + unknown_ +
           "; compare on a board, or compile the source with markeb";
  }
  std::string message = safe::StrFormat("the outputs agree bit for bit in %d run%s, and there is no hazard",
                                        result_.runs, result_.runs == 1 ? "" : "s");
  if (!shared_overflow_.empty()) message += "; " + shared_overflow_ + " overflows on the CPU, in the source too";
  if (skipped_.empty()) return message;
  return message + "; with no kernel for " + absl::StrJoin(result_.skipped_operators, ", ") +
         ", the parts before and after were checked by themselves";
}

}  // namespace markeb::run

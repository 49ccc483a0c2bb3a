#include "run/verify/verdict.h"

#include <algorithm>

namespace markeb::run {
namespace {

std::string Label(const model::Layer& layer) {
  const std::string place = layer.subgraph == 0 ? "" : safe::StrFormat(" of subgraph %d", layer.subgraph);
  return safe::StrFormat("operator %d%s (%s '%s')", layer.index, place, layer.kind, layer.name);
}

// Parameters that no input has brought into play could be any others.
bool LeavesDoubt(const LayerCheck& check) {
  return check.state == LayerState::kUnseen || check.state == LayerState::kNotRun || check.differing_channels > 0 ||
         check.differing_table_entries > 0 || check.unchecked_rows > 0 ||
         (check.state == LayerState::kConstant && check.layer.has_parameters && !check.layer.is_independent);
}

std::string DoubtAbout(const LayerCheck& check) {
  if (check.differing_channels > 0) {
    return safe::StrFormat(
        "the weights, the bias or the scale of %s differ in %d of its channels, which has changed no result so far; "
        "compile this source again, or give real inputs to learn whether it matters",
        Label(check.layer), check.differing_channels);
  }
  if (check.differing_table_entries > 0) {
    return safe::StrFormat(
        "a table differs from the function of %s for %d of its arguments, which has changed no result so far; give "
        "real inputs that cover its range",
        Label(check.layer), check.differing_table_entries);
  }
  if (check.unchecked_rows > 0) {
    return safe::StrFormat(
        "the compiled file does not hold the table of %s unchanged, and no input has looked up %d of its rows; give "
        "inputs that do",
        Label(check.layer), check.unchecked_rows);
  }
  if (check.state == LayerState::kNotRun) return "no input makes " + Label(check.layer) + " run; give inputs that do";
  if (check.state == LayerState::kConstant)
    return "no input changes the result of " + Label(check.layer) + "; give real inputs that do";
  return "the result of " + Label(check.layer) +
         " is not among the values that the compiled model writes, and no later tensor vouches for it; give real "
         "inputs, or make that result an output of the model and compile again";
}

// Once something is wrong, a layer that is not to be found is wrong too. One that was found in part is more certain
// than those that may only be fused into it.
void NameFirstWrongLayer(Verification& result) {
  const std::vector<LayerCheck>& layers = result.layers;
  const auto first = std::find_if(layers.begin(), layers.end(), [](const LayerCheck& check) {
    return check.state == LayerState::kWrong || check.state == LayerState::kUnseen;
  });
  if (first == layers.end()) return;
  result.first_wrong_layer = static_cast<int>(first - layers.begin());
  const std::string how =
      first->differing_elements > 0
          ? safe::StrFormat("differs in %d of %d elements", first->differing_elements, first->layer.elements)
          : "is not among the values that the compiled model writes, nor is that of an operator fused with it";
  const std::string rest = result.verdict == Verdict::kDiffer
                               ? result.message
                               : safe::StrFormat("the outputs hide that in %d runs", result.runs);
  result.message = "the first wrong result is that of " + Label(first->layer) + ", which " + how + "; " + rest;
}

}  // namespace

void AddLayersToVerdict(std::vector<LayerCheck> layers, Verification& result) {
  result.layers = std::move(layers);
  const auto is_wrong = [](const LayerCheck& check) { return check.state == LayerState::kWrong; };
  if (result.difference || std::any_of(result.layers.begin(), result.layers.end(), is_wrong)) {
    NameFirstWrongLayer(result);
    result.verdict = Verdict::kDiffer;
    return;
  }
  const auto doubt = std::find_if(result.layers.begin(), result.layers.end(), LeavesDoubt);
  if (result.verdict != Verdict::kAgree || doubt == result.layers.end()) return;
  result.verdict = Verdict::kUnchecked;
  result.message = safe::StrFormat("the outputs agree in %d runs, but a wrong layer could have gone unseen: %s",
                                   result.runs, DoubtAbout(*doubt));
}

void AddObstacleToVerdict(const std::string& obstacle, Verification& result) {
  if (result.verdict != Verdict::kAgree) return;
  result.verdict = Verdict::kUnchecked;
  result.message = result.runs == 0 ? obstacle
                                    : safe::StrFormat("the outputs agree in %d run%s, but %s", result.runs,
                                                      result.runs == 1 ? "" : "s", obstacle);
}

}  // namespace markeb::run

#include "report/verification.h"

#include <algorithm>

#include "report/json.h"
#include "support/text.h"

namespace markeb::report {
namespace {

Json DifferenceJson(const run::Difference& difference) {
  Json json;
  json["tensor"] = Printable(difference.tensor);
  json["run"] = difference.run;
  json["index"] = difference.index;
  json["expected"] = difference.expected;
  json["actual"] = difference.actual;
  json["differing_elements"] = difference.differing_elements;
  json["elements"] = difference.elements;
  json["largest_error"] = difference.largest_error;
  return json;
}

constexpr const char* kLayerStates[] = {"compared", "exercised", "constant", "unseen", "not_run", "wrong"};

Json LayerJson(const run::LayerCheck& check) {
  Json json;
  json["subgraph"] = check.layer.subgraph;
  json["index"] = check.layer.index;
  json["kind"] = check.layer.kind;
  json["name"] = check.layer.name;
  json["state"] = kLayerStates[static_cast<int>(check.state)];
  json["channels"] = check.layer.depth;
  json["varied_channels"] = check.varied_channels;
  json["differing_elements"] = check.differing_elements;
  json["sums_compared"] = check.sums_compared;
  json["differing_channels"] = check.differing_channels;
  json["differing_table_entries"] = check.differing_table_entries;
  json["unchecked_rows"] = check.unchecked_rows;
  return json;
}

}  // namespace

std::string ToJson(const run::Verification& verification) {
  constexpr const char* kVerdicts[] = {"exact", "wrong", "unchecked"};
  Json json = StartDocument("verification");
  json["verdict"] = kVerdicts[static_cast<int>(verification.verdict)];
  json["message"] = Printable(verification.message);
  json["runs"] = verification.runs;
  json["tensors_compared"] = verification.tensors_compared;
  json["difference"] = verification.difference ? DifferenceJson(*verification.difference) : Json();
  for (size_t state = 0; state < std::size(kLayerStates); ++state) {
    json["layer_counts"][kLayerStates[state]] =
        std::ranges::count(verification.layers, static_cast<run::LayerState>(state), &run::LayerCheck::state);
  }
  json["first_wrong_layer"] = verification.first_wrong_layer ? Json(*verification.first_wrong_layer) : Json();
  json["layers"] = ArrayOf(verification.layers, LayerJson);
  json["hazards"] = ArrayOf(verification.hazards, Printable);
  json["needs"] = verification.needs;
  json["skipped_operators"] = ArrayOf(verification.skipped_operators, Printable);
  return Dump(json);
}

}  // namespace markeb::report

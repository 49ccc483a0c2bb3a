// Mends what tools that edit models leave behind, and what LiteRT and TFLite Micro both put up with.
#include <algorithm>
#include <numeric>
#include <set>

#include "absl/strings/str_cat.h"
#include "formats/tflite/file/parser.h"
#include "support/format.h"

namespace markeb::tflite {
namespace {

// A small file can write one tensor with a long name very often. Past this much copying, it is refused instead.
constexpr int64_t kCopyBudgetBytes = int64_t{16} << 20;

int64_t BytesToCopy(const Tensor& tensor) {
  const size_t numbers =
      tensor.shape.size() + tensor.quantization.scales.size() + tensor.quantization.zero_points.size();
  return static_cast<int64_t>(sizeof tensor + tensor.name.size() + sizeof(int64_t) * numbers);
}

// Returns, for each of the file's tensors, the one that holds its last value.
std::vector<int> SeparateWritesOf(Subgraph& subgraph, int64_t& budget_bytes, std::string& first_mended) {
  std::vector<Tensor>& tensors = subgraph.tensors;
  std::vector<int> latest(tensors.size());
  std::iota(latest.begin(), latest.end(), 0);
  std::vector<bool> is_input(tensors.size());
  for (int input : subgraph.inputs) is_input[input] = true;
  std::vector<bool> written = is_input;
  for (Operator& op : subgraph.operators) {
    for (int& input : op.inputs) {
      if (input != kNoTensor) input = latest[input];
    }
    for (int& output : op.outputs) {
      const int original = output;
      Tensor& tensor = tensors[original];
      if (tensor.is_variable) continue;
      if (first_mended.empty() && (written[original] || tensor.is_constant)) {
        first_mended = safe::StrFormat("%s writes over tensor '%s'", Describe(subgraph, op), tensor.name);
      }
      tensor.is_constant = false;
      tensor.data = {};
      if (written[original] && (budget_bytes -= BytesToCopy(tensor)) >= 0) {
        Tensor copy = tensor;
        copy.name = absl::StrCat(tensor.name, "#", op.source_index);
        copy.arena_offset = kUnplanned;
        output = latest[original] = static_cast<int>(tensors.size());
        tensors.push_back(std::move(copy));
      }
      written[original] = true;
    }
  }
  // Applications know an output by its name.
  for (const int output : std::set<int>(subgraph.outputs.begin(), subgraph.outputs.end())) {
    if (latest[output] != output && !is_input[output]) std::swap(tensors[output].name, tensors[latest[output]].name);
  }
  for (int& output : subgraph.outputs) output = latest[output];
  return latest;
}

// Mends the inputs or the outputs of a signature, and adds what it did to `changes`. Returns the stale entry that it
// could not mend, or null.
const SignatureEntry* RepairEntries(std::vector<SignatureEntry>& entries, const std::vector<int>& ends,
                                    const std::vector<bool>& is_interface, std::string& changes) {
  std::set<int> named;
  std::vector<SignatureEntry*> stale;
  for (SignatureEntry& entry : entries) {
    if (entry.tensor != kNoTensor && is_interface[entry.tensor]) {
      named.insert(entry.tensor);
    } else {
      stale.push_back(&entry);
    }
  }
  if (stale.empty()) return nullptr;
  if (stale.size() > 1 || ends.size() != entries.size()) return stale[0];
  const auto is_unnamed = [&](int tensor) { return !named.contains(tensor); };
  if (std::count_if(ends.begin(), ends.end(), is_unnamed) != 1) return stale[0];
  stale[0]->tensor = *std::find_if(ends.begin(), ends.end(), is_unnamed);
  safe::StrAppendFormat(&changes, "%s'%s'", changes.empty() ? "" : " and ", stale[0]->name);
  return nullptr;
}

// CalleesOf does not know these operators' options.
bool MayCallUnseen(const Operator& op) {
  return op.code == Builtin::kCall || op.code == Builtin::kCustom || op.code > kLastKnownBuiltin;
}

}  // namespace

void SeparateWrites(Model& model) {
  int64_t budget_bytes = kCopyBudgetBytes;
  std::string first_mended;
  std::vector<std::vector<int>> latest;
  for (Subgraph& subgraph : model.subgraphs) latest.push_back(SeparateWritesOf(subgraph, budget_bytes, first_mended));
  if (first_mended.empty()) return;
  model.warnings.push_back(first_mended + ", which already has a value; each such result gets a tensor of its own");
  for (Signature& signature : model.signatures) {
    for (SignatureEntry& entry : signature.outputs) {
      if (entry.tensor != kNoTensor) entry.tensor = latest[signature.subgraph][entry.tensor];
    }
  }
}

std::vector<std::string> RepairSignatures(Model& model) {
  std::vector<std::vector<bool>> is_interface;
  for (const Subgraph& subgraph : model.subgraphs) is_interface.push_back(InterfaceOf(subgraph));
  std::vector<std::string> warnings;
  std::vector<Signature> kept;
  for (Signature& signature : model.signatures) {
    const Subgraph& subgraph = model.subgraphs[signature.subgraph];
    const std::vector<bool>& interface = is_interface[signature.subgraph];
    std::string changes;
    const SignatureEntry* lost = RepairEntries(signature.inputs, subgraph.inputs, interface, changes);
    if (lost == nullptr) lost = RepairEntries(signature.outputs, subgraph.outputs, interface, changes);
    if (lost != nullptr) {
      warnings.push_back(safe::StrFormat(
          "signature '%s' is stale and is dropped: its '%s' is no input or output of the model. Address "
          "those by index, or export the model again",
          signature.key, lost->name));
      continue;
    }
    if (!changes.empty()) {
      warnings.push_back(
          safe::StrFormat("signature '%s' is stale and is repaired: %s named no input or output of the model, and only "
                          "one could be meant",
                          signature.key, changes));
    }
    kept.push_back(std::move(signature));
  }
  model.signatures = std::move(kept);
  return warnings;
}

bool EmptyUnusedSubgraphs(Model& model) {
  std::vector<bool> used(model.subgraphs.size());
  std::vector<int> pending = {0};
  for (const Signature& signature : model.signatures) pending.push_back(signature.subgraph);
  while (!pending.empty()) {
    const int index = pending.back();
    pending.pop_back();
    if (index < 0 || index >= std::ssize(used) || used[index]) continue;
    used[index] = true;
    for (const Operator& op : model.subgraphs[index].operators) {
      if (MayCallUnseen(op)) return false;
      for (int callee : CalleesOf(op)) pending.push_back(callee);
    }
  }
  for (size_t index = 0; index < used.size(); ++index) {
    if (!used[index]) model.subgraphs[index] = {.name = model.subgraphs[index].name};
  }
  return std::find(used.begin(), used.end(), false) != used.end();
}

}  // namespace markeb::tflite

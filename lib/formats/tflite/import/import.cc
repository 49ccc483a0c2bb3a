#include "formats/tflite/import/import.h"

#include "formats/tflite/file/operands.h"
#include "formats/tflite/file/options.h"
#include "formats/tflite/file/outline.h"
#include "formats/tflite/import/narrow_int64.h"
#include "formats/tflite/import/operators.h"
#include "formats/tflite/import/patterns.h"
#include "formats/tflite/import/resources.h"

namespace markeb::tflite {
namespace {

StatusOr<ir::Graph> ImportPattern(const Subgraph& subgraph, const TensorUses& uses, const Pattern& pattern,
                                  const ImportOptions& options, SharedConstants& shared,
                                  const Subgraph* stored = nullptr) {
  for (int index : pattern.operators) MARKEB_RETURN_IF_ERROR(CheckOptionsAreKnown(subgraph.operators[index]));
  PartBuilder part(subgraph, subgraph.operators[pattern.main], options, shared);
  part.set_source_op(pattern.main);
  if (stored != nullptr) part.stored = stored;
  MARKEB_RETURN_IF_ERROR(pattern.import != nullptr ? pattern.import(part, pattern.operators) : ImportOperator(part));
  MARKEB_RETURN_IF_ERROR(part.status());
  for (int tensor : part.op.inputs) {
    if (tensor != kNoTensor && subgraph.tensors[tensor].is_variable && uses.reads[tensor] > 1 &&
        !IsStateAccess(subgraph, part.op)) {
      return Unsupported("variable '%s' has other users; give it a state of its own", subgraph.tensors[tensor].name);
    }
  }
  return part.Finish();
}

// An operator on the CPU is no surprise, unless it has integer data whose quantisation is broken or missing.
void WarnOfBadQuantization(const Subgraph& subgraph, const std::vector<std::string>& cpu_reasons,
                           const std::vector<bool>& refused_for_it, const Context& context) {
  std::vector<size_t> found;
  for (size_t i = 0; i < cpu_reasons.size(); ++i) {
    if (!cpu_reasons[i].empty() && (refused_for_it[i] || HasUnusableScale(subgraph, subgraph.operators[i])))
      found.push_back(i);
  }
  if (found.empty()) return;
  std::string warning =
      Describe(subgraph, subgraph.operators[found[0]]) +
      " has a missing or unusable scale or zero point, and stays on the CPU: " + cpu_reasons[found[0]];
  if (found.size() > 1) warning += safe::StrFormat(" (and so do %d more)", found.size() - 1);
  context.Log(Severity::kWarning, warning);
}

}  // namespace

StatusOr<model::ImportedSubgraph> ImportSubgraph(const Subgraph& subgraph, const ImportOptions& options,
                                                 const model::Trial& trial, const Context& context) {
  const TensorUses uses(subgraph);
  SharedConstants shared;
  std::vector<model::Part> groups;
  for (int last = 0; last < std::ssize(subgraph.operators); ++last) {
    const std::optional<Pattern> pattern = FindPattern(subgraph, uses, last);
    if (!pattern) continue;
    groups.push_back(
        {pattern->operators, [&, pattern] { return ImportPattern(subgraph, uses, *pattern, options, shared); }});
  }
  std::vector<bool> refused_for_quantization(subgraph.operators.size());
  const std::optional<NarrowedSubgraph> narrowed = NarrowInt64(subgraph);
  SharedConstants narrow_constants;
  const auto import_one = [&](int index) {
    if (narrowed && narrowed->serves[index])
      return ImportPattern(narrowed->subgraph, uses, {{index}, index}, options, narrow_constants, &subgraph);
    StatusOr<ir::Graph> graph = ImportPattern(subgraph, uses, {{index}, index}, options, shared);
    refused_for_quantization[index] = IsAboutQuantization(graph.status());
    return graph;
  };
  MARKEB_ASSIGN_OR_RETURN(model::ImportedSubgraph imported,
                          model::AssignOperators(OutlineOf(subgraph), groups, import_one, trial, context));
  WarnOfBadQuantization(subgraph, imported.cpu_reasons, refused_for_quantization, context);
  return imported;
}

}  // namespace markeb::tflite

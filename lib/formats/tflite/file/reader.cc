#include "formats/tflite/file/reader.h"

#include "formats/tflite/file/compiled.h"
#include "formats/tflite/file/evaluators.h"
#include "formats/tflite/file/parser.h"

namespace markeb::tflite {
namespace {

Status CheckAndSettle(Model& model, Evaluator evaluator, const Context& context) {
  // In a compiled model, several operators may write parts of one tensor, and a stale signature is not worth a warning.
  const bool compiled = IsCompiled(model);
  if (!compiled) SeparateWrites(model);
  for (std::string& warning : RepairSignatures(model)) {
    if (!compiled) model.warnings.push_back(std::move(warning));
  }
  MARKEB_RETURN_IF_ERROR(CheckStructure(model));
  return SettleShapes(model, compiled ? nullptr : evaluator, context);
}

}  // namespace

StatusOr<Model> ReadModel(ByteSpan file, const Context& context) {
  return ReadModelFoldingWith(EvaluateForCompiler, file, context);
}

StatusOr<Model> ReadModelFoldingWith(Evaluator evaluator, ByteSpan file, const Context& context) {
  if (file.size() > kMaxFileBytes) {
    return LimitExceeded("the file has %d bytes; the limit is %d MiB", file.size(), kMaxFileBytes >> 20);
  }
  if (!HasTfliteIdentifier(file)) return InvalidModel("%s", DescribeForeignFile(file));
  MARKEB_ASSIGN_OR_RETURN(Model model, ParseModel(file, context));
  const Status status = CheckAndSettle(model, evaluator, context);
  if (status.ok()) return model;
  if (status.code() != error::kInvalidModel || model.subgraphs.size() == 1) return status;

  // The run-times do not mind a fault in a subgraph that never runs.
  MARKEB_ASSIGN_OR_RETURN(model, ParseModel(file, context));
  if (!EmptyUnusedSubgraphs(model)) return status;
  MARKEB_RETURN_IF_ERROR(CheckAndSettle(model, evaluator, context));
  model.warnings.push_back("the subgraphs that nothing calls are emptied, for one has a fault: " + MessageOf(status));
  return model;
}

}  // namespace markeb::tflite

#include "tflite/reader.h"

#include "tflite/compiled.h"
#include "tflite/parser.h"

namespace markeb::tflite {

StatusOr<Model> ReadModel(ByteSpan file, const Context& context) {
  if (file.size() > kMaxFileBytes) {
    return LimitExceeded("the file has %d bytes; the limit is %d MiB", file.size(), kMaxFileBytes >> 20);
  }
  if (!HasTfliteIdentifier(file)) return InvalidModel("%s", DescribeForeignFile(file));
  MARKEB_ASSIGN_OR_RETURN(Model model, ParseModel(file, context));
  MARKEB_RETURN_IF_ERROR(CheckStructure(model));
  MARKEB_RETURN_IF_ERROR(SettleShapes(model, /*fold=*/!IsCompiled(model), context));
  return model;
}

}  // namespace markeb::tflite

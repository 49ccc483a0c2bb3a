#include "driver/run.h"

#include "driver/run_tflite.h"
#include "driver/tosa_source.h"
#include "formats/tflite/file/folding.h"
#include "formats/tflite/reference/kernels.h"
#include "formats/tosa/file/reader.h"

namespace markeb::driver {

StatusOr<std::unique_ptr<Session>> OpenSession(ByteSpan file, const RunOptions& options, const Context& context) {
  if (tosa::HasTosaIdentifier(file)) return OpenTosaSession(file, context);
  MARKEB_ASSIGN_OR_RETURN(tflite::Model model, tflite::ReadModelFoldingWith(reference::FoldConstants, file, context));
  return OpenTfliteSession(std::move(model), options);
}

}  // namespace markeb::driver

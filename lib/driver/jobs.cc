#include "driver/jobs.h"

#include <algorithm>

#include "report/build.h"
#include "schedule/place/bands.h"

namespace markeb::driver {

StatusOr<packing::BandRequest> BandsOf(const model::ImportedSubgraph& imported, int64_t band_rows) {
  const model::Subgraph& source = imported.source;
  if (source.inputs.empty()) return Unsupported("the model has no input; leave the option out");
  const int index = std::ranges::max(source.inputs, {}, [&](int input) { return source.tensors[input].ByteSize(); });
  const model::Tensor& image = source.tensors[index];
  const auto rows = std::ranges::find_if(image.shape, [](int64_t size) { return size > 1; });
  const bool is_planned = std::ranges::count(imported.graph.values, index, &ir::Value::source_tensor) > 0;
  if (image.shape.end() - rows < 2 || image.ElementBytes() > 2 || !is_planned) {
    return Unsupported("the largest input, '%s', is %s %s, which is no image of 8 or 16 bits; leave the option out",
                       image.name, NameOf(image.type), ShapeText(image.shape));
  }
  if (band_rows >= *rows) {
    return Unsupported("the input '%s', of shape %s, has only %d rows; give at most %d, or leave the option out",
                       image.name, ShapeText(image.shape), *rows, *rows - 1);
  }
  if (imported.fixed_addresses.contains(index) || std::ranges::count(source.outputs, index) > 0) {
    return Unsupported(
        "the input '%s' never exists whole, so it cannot be kept; separate-io-regions leaves each band in your own "
        "buffer",
        image.name);
  }
  return packing::BandRequest{index, *rows, band_rows};
}

Status CheckJobOptions(const model::Source& source) {
  const model::SourceOptions& options = source.request.options;
  const char* option = options.OptionForBareAlone();
  if (option == nullptr) return OkStatus();
  MARKEB_RETURN_IF_ERROR(WithContext(report::RefuseCpuOperators(report::OperatorList(source).operators),
                                     "%s needs a model that is wholly on the NPU", option));
  if (std::ranges::count_if(source.subgraphs, &model::ImportedSubgraph::HasNpuWork) != 1 ||
      !source.subgraphs[0].HasNpuWork())
    return Unsupported("%s needs a model whose first subgraph, and no other, computes something; leave it out", option);
  return options.input_rows ? WithContext(BandsOf(source.subgraphs[0], *options.input_rows).status(), "%s", option)
                            : OkStatus();
}

Status CheckJobs(const model::Source& source, const schedule::Plan& plan, const Context& context) {
  if (schedule::HoldsWholeImage(plan)) {
    return Unsupported(
        "input-rows: every plan holds all of the image at some time, since the model reads it whole, out of order "
        "or again much later; leave the option out");
  }
  if (source.request.options.resident_weights && !plan.resident)
    context.Log(Severity::kWarning, "resident-weights: no weights stay in SRAM, since none that fit would save time");
  return OkStatus();
}

}  // namespace markeb::driver

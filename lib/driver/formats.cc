#include "driver/formats.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "formats/pte/load.h"
#include "formats/raw/archive.h"
#include "formats/raw/load.h"
#include "formats/tflite/file/builtin.h"
#include "formats/tflite/file/reader.h"
#include "formats/tflite/import/import.h"
#include "formats/tflite/load.h"
#include "formats/tosa/file/reader.h"
#include "formats/tosa/load.h"

namespace markeb::driver {
namespace {

struct Format {
  const char* name;
  bool (*recognises)(ByteSpan);
  StatusOr<std::unique_ptr<model::Model>> (*load)(ByteSpan);
};

// In the order of markeb.h's MARKEB_FORMAT_ values. The first also explains a file that none recognises.
constexpr Format kFormats[] = {
    {"tflite", tflite::HasTfliteIdentifier, tflite::LoadModel},
    {"tosa", tosa::HasTosaIdentifier, tosa::LoadModel},
    {"raw", raw::IsArchive, raw::LoadModel},
    {"pte", pte::IsProgram, pte::LoadModel},
};

}  // namespace

StatusOr<model::Entry> LoadModel(ByteSpan file) {
  const Format* format = std::ranges::find_if(kFormats, [&](const Format& row) { return row.recognises(file); });
  if (format == std::end(kFormats)) format = kFormats;
  MARKEB_ASSIGN_OR_RETURN(std::unique_ptr<model::Model> model, format->load(file));
  model->format = format->name;
  return model::Entry(std::move(model));
}

int FormatNumber(const model::Model& model) {
  return static_cast<int>(std::ranges::find(kFormats, model.format, &Format::name) - kFormats);
}

StatusOr<Bytes> JoinFiles(std::span<const ByteSpan> files, std::vector<int64_t>& starts) {
  return tflite::JoinFiles(files, starts);
}

StatusOr<std::string> WriteArchive(const model::Program& program) { return raw::WriteArchive(program); }

StatusOr<std::string> CanonicalOperator(const std::string& text) {
  std::string name = absl::AsciiStrToUpper(text);
  if (tflite::FindBuiltin(name)) return name;
  return InvalidConfig("'%s' is not a TFLite operator; names are spelt as CONV_2D and FULLY_CONNECTED are", text);
}

std::string DescribeOperators() {
  std::string text =
      "# Operators that can run on the NPU\n\n"
      "markeb tries each operator of a model on the chosen NPU. One that cannot be exact there stays on the CPU, and\n"
      "`markeb MODEL --show-cpu-operations` gives the rule that it breaks.\n\n"
      "| TFLite operator | Data types |\n| --- | --- |\n";
  for (const tflite::ImportableOperator& op : tflite::ImportableOperators()) {
    text += "| " + op.kind + " | " + op.types + " |\n";
  }
  return text;
}

}  // namespace markeb::driver

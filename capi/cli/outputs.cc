#include "outputs.h"

#include <algorithm>

#include "failure.h"

namespace markeb::cli {
namespace {

constexpr Product kTflite = {nullptr, "model.tflite", "_vela.tflite"};
constexpr Product kArchive = {nullptr, "model.npz", "_vela.npz"};
constexpr Product kDebugDatabase = {nullptr, "debug.xml", "_debug.xml"};
constexpr Product kExtras[] = {
    {"micro", "micro.h", "_micro.h", true},
    {"micro", "micro.cc", "_micro.cc", true},
    {"bare", "bare.h", "_bare.h", true},
    {"bare", "bare.c", "_bare.c", true},
    {"html", "report.html", "_report.html"},
    {"json", "report.json", "_report.json"},
    {"layers", "layers.csv", "_per-layer.csv"},
    {"micro selftest", "micro_selftest.h", "_micro_selftest.h", true},
    {"micro selftest", "micro_selftest.cc", "_micro_selftest.cc", true},
    {"bare selftest", "bare_selftest.h", "_bare_selftest.h", true},
    {"bare selftest", "bare_selftest.c", "_bare_selftest.c", true},
};
constexpr std::string_view kEmitChoices[] = {"micro", "bare", "selftest", "html", "json", "layers"};
constexpr char kSummaryInfix[] = "_summary_";

// A section's name comes from a file, and must not lead out of the output folder.
std::string FileNamePart(std::string text) {
  const auto is_special = [](char c) { return std::string_view("/\\:*?\"<>|").find(c) != std::string_view::npos; };
  std::replace_if(text.begin(), text.end(), is_special, '_');
  return text;
}

// Generated C starts with a comment whose first string literal is the model's name. Empty for any other text.
std::string_view ModelNameIn(std::string_view source) {
  if (!source.starts_with("/* Made by markeb")) return {};
  const size_t open = source.find('"');
  const size_t close = source.find('"', open + 1);
  return close == std::string_view::npos ? std::string_view() : source.substr(open, close + 1 - open);
}

}  // namespace

bool Emits(const Arguments& arguments, const std::string& name) {
  return std::ranges::count(arguments.Items("emit"), name) > 0;
}

bool IsForBareAlone(const Arguments& arguments) {
  if (Emits(arguments, "micro")) return false;
  if (arguments.Has("output-format")) return arguments.Last("output-format", "") == "raw";
  // A budget binds one kind of output, and a .tflite file beside it might not fit.
  const bool has_budget = arguments.Has("sram-budget") || arguments.Has("flash-budget");
  const auto is_on = [&](const char* flag) { return LowerCase(arguments.Last(flag, "")) == "true"; };
  return arguments.Has("input-rows") || is_on("resident-weights") || is_on("separate-persistent-region") ||
         (has_budget && Emits(arguments, "bare"));
}

Product MainProduct(const Arguments& arguments, const Model& model) {
  const bool is_raw = model.info().format == MARKEB_FORMAT_TOSA || IsForBareAlone(arguments);
  const std::string format = arguments.Last("output-format", is_raw ? "raw" : "tflite");
  if (format == "raw") return kArchive;
  if (format != "tflite") FailUsage("--output-format: '" + format + "' is not one of tflite, raw");
  return kTflite;
}

Arguments WithTestedOutput(Arguments arguments, const Product& main) {
  if (Emits(arguments, "selftest") && !Emits(arguments, "micro") && !Emits(arguments, "bare"))
    arguments.settings.push_back({"emit", std::string_view(main.artifact) == kArchive.artifact ? "bare" : "micro"});
  return arguments;
}

std::vector<Product> ExtraProducts(const Arguments& arguments) {
  std::vector<std::string> names = arguments.Items("emit");
  if (arguments.Wants("verbose-performance")) names.emplace_back("layers");
  for (const std::string& name : names) {
    if (std::ranges::count(kEmitChoices, name) == 0)
      FailUsage("--emit: '" + name + "' is not one of micro, bare, selftest, html, json, layers");
  }
  for (const std::string kind : {"micro", "bare"}) {
    if (Emits(arguments, "selftest") && Emits(arguments, kind)) names.push_back(kind + " selftest");
  }
  std::vector<Product> products;
  for (const Product& product : kExtras) {
    if (std::find(names.begin(), names.end(), product.emit) != names.end()) products.push_back(product);
  }
  if (arguments.Has("enable-debug-db")) products.push_back(kDebugDatabase);
  return products;
}

OutputFolder::OutputFolder(const Arguments& arguments, const Program& program, const Json& report)
    : program_(program),
      folder_(arguments.Last("output-dir", "output")),
      stem_(Stem(arguments.paths[0])),
      identifier_(report["identifier"].get<std::string>()),
      summary_name_(stem_ + kSummaryInfix + FileNamePart(report["target"]["system_config"]) + ".csv"),
      earlier_names_(NamesIn(folder_)) {}

std::vector<OutputFile> OutputFolder::MakeOutputs(const Product& main, const std::vector<Product>& extras) const {
  std::vector<OutputFile> outputs;
  CheckLetterCase(NameOf(main));
  outputs.push_back({JoinPath(folder_, NameOf(main)), program_.Artifact(main.artifact)});
  outputs.push_back({JoinPath(folder_, summary_name_), program_.Artifact("summary.csv")});
  for (const Product& product : extras) {
    outputs.push_back({JoinPath(folder_, NameOf(product)), program_.Artifact(product.artifact)});
    if (product.is_source) CheckIdentifier(folder_, identifier_, outputs.back().content.view());
  }
  return outputs;
}

std::vector<std::string> OutputFolder::Leftovers(const std::vector<OutputFile>& written) const {
  std::vector<Product> products = {kTflite, kArchive, kDebugDatabase};
  products.insert(products.end(), std::begin(kExtras), std::end(kExtras));
  std::vector<std::string> leftovers;
  for (const std::string& name : earlier_names_) {
    const auto product =
        std::find_if(products.begin(), products.end(), [&](const Product& p) { return NameOf(p) == name; });
    const bool is_summary = name.starts_with(stem_ + kSummaryInfix) && name.ends_with(".csv");
    if (product == products.end() && !is_summary) continue;
    const std::string path = JoinPath(folder_, name);
    const auto is_here = [&](const OutputFile& output) { return output.path == path || IsSameFile(output.path, path); };
    if (std::any_of(written.begin(), written.end(), is_here)) continue;
    if (is_summary || !IsCurrent(*product)) leftovers.push_back(path);
  }
  return leftovers;
}

std::string OutputFolder::NameOf(const Product& product) const {
  return (product.is_source ? identifier_ : stem_) + product.suffix;
}

// Most disks under Windows and macOS take two names that differ in letter case for one.
void OutputFolder::CheckLetterCase(const std::string& name) const {
  for (const std::string& other : earlier_names_) {
    if (other == name || LowerCase(other) != LowerCase(name)) continue;
    if (!IsSameFile(JoinPath(folder_, other), JoinPath(folder_, name))) continue;
    throw Error(kErrorFile, "cannot write '" + JoinPath(folder_, name) + "': on this disk it is the same file as '" +
                                other + "', of another model. Choose another --output-dir, or delete that file");
  }
}

// The two kinds of C output share macros, so a name belongs to one model across both.
void CheckIdentifier(const std::string& folder, const std::string& identifier, std::string_view source) {
  constexpr size_t kBannerBytes = 1 << 16;
  for (const Product& product : kExtras) {
    if (!product.is_source) continue;
    const std::string path = JoinPath(folder, identifier + product.suffix);
    const std::string earlier = ReadStart(path, kBannerBytes).value_or("");
    const std::string_view owner = ModelNameIn(earlier);
    if (owner.empty() || owner == ModelNameIn(source)) continue;
    FailUsage("the model " + std::string(ModelNameIn(source)) + " would get the C name " + identifier +
              ", which the model " + std::string(owner) + " has in '" + path +
              "'. Give this one another --name, or delete the other's C files");
  }
}

// The same input gives the same bytes, so an earlier file of this very compile is equal to what it would give now.
bool OutputFolder::IsCurrent(const Product& product) const {
  try {
    const Blob content = program_.Artifact(product.artifact);
    return ReadStart(JoinPath(folder_, NameOf(product)), content.size() + 1) == content.view();
  } catch (const Error&) {
    return false;  // This compile has no such form.
  }
}

}  // namespace markeb::cli

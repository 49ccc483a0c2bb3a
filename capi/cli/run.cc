// The run command: one inference, or one for each set of a batch.
#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <future>
#include <mutex>
#include <optional>
#include <set>

#include "commands.h"
#include "failure.h"
#include "input_sets.h"
#include "terminal.h"

namespace markeb::cli {
namespace {

// The format for a tensor's file. Any ending that stands for no other format means raw bytes.
std::string FormatOfOutput(const std::string& path, bool dequantises) {
  constexpr std::string_view kOtherFormats[] = {
      ".txt", ".text", ".csv", ".tsv",  ".json", ".jsonl", ".yaml",        ".yml",  ".xml",  ".html",   ".md",
      ".log", ".hex",  ".c",   ".cc",   ".cpp",  ".h",     ".hpp",         ".py",   ".npz",  ".pkl",    ".pickle",
      ".pt",  ".pth",  ".pb",  ".h5",   ".hdf5", ".mat",   ".safetensors", ".onnx", ".tosa", ".tflite", ".parquet",
      ".xls", ".xlsx", ".png", ".jpg",  ".jpeg", ".bmp",   ".gif",         ".tif",  ".tiff", ".webp",   ".pgm",
      ".ppm", ".pdf",  ".wav", ".flac", ".mp3",  ".ogg",   ".zip",         ".gz"};
  const std::string extension = Extension(path);
  if (std::find(std::begin(kOtherFormats), std::end(kOtherFormats), extension) != std::end(kOtherFormats)) {
    FailUsage("--output '" + path + "': markeb does not write " + extension +
              " files; end the name in .npy for a NumPy array, or in .bin for raw bytes");
  }
  if (LowerCase(path).ends_with(".npy")) return dequantises ? "real" : "npy";
  if (dequantises) FailUsage("--dequantise writes NumPy arrays, so end the name '" + path + "' in .npy");
  return "raw";
}

// Each --tensor NAME=FILE becomes one more output.
Model WithInnerTensors(Model model, const Arguments& arguments, std::vector<std::string>& paths) {
  for (const std::string& word : arguments.Values("tensor")) {
    const size_t split = word.rfind('=');
    if (split == std::string::npos) FailUsage("--tensor '" + word + "' has no file; write it as NAME=FILE");
    model = model.WithOutput(word.substr(0, split));
    paths.push_back(word.substr(split + 1));
  }
  return model;
}

void CheckHasRealOutput(const Model& model) {
  const markeb_model_info info = model.info();
  for (size_t i = 0; i < info.output_count; ++i) {
    const markeb_tensor_info output = model.tensor(info.input_count + i);
    if (output.scale != 0 || (output.type >= MARKEB_TYPE_FLOAT16 && output.type <= MARKEB_TYPE_FLOAT64)) return;
  }
  FailUsage("--dequantise: the file gives no output a scale; leave the flag out, and scale the integers yourself");
}

class Batch {
 public:
  Batch(const Model& model, const Config& config, std::vector<std::string> inputs, bool keeps_state)
      : model_(model),
        config_(config),
        inputs_(std::move(inputs)),
        set_size_(model.info().input_count),
        resets_(model.info().has_state != 0 && !keeps_state),
        results_(set_size_ == 0 ? 1 : inputs_.size() / set_size_) {}

  size_t size() const { return results_.size(); }

  // Only this thread shows progress.
  void Run(size_t threads, const Hooks& shown) {
    Hooks hooks = {[&](int32_t level, const char* message) {
      const std::lock_guard lock(terminal_);
      if (said_.insert(message).second) shown.log(level, message);
    }};
    std::vector<std::future<void>> helpers;
    while (helpers.size() + 1 < std::min(threads, size()))
      helpers.push_back(std::async(std::launch::async, &Batch::Work, this, hooks));
    hooks.progress = [&](const char*, double) {
      const std::lock_guard lock(terminal_);
      return shown.progress && shown.progress("run", static_cast<double>(done_) / static_cast<double>(size()));
    };
    Work(hooks);
    for (std::future<void>& helper : helpers) helper.get();
  }

  // As one file in `format`.
  Blob Output(size_t index, const std::string& format) const {
    std::string joined;
    for (const std::vector<std::string>& outputs : results_) {
      if (std::ssize(outputs[index]) != model_.tensor(set_size_ + index).size_bytes)
        FailUsage("the shape of output " + std::to_string(index) + " depends on the values, so run one set at a time");
      joined += outputs[index];
    }
    return model_.ConvertTensor(set_size_ + index, joined, (format + "-batch").c_str());
  }

 private:
  void Work(const Hooks& hooks) {
    std::optional<Runner> runner;
    for (size_t set = next_++; set < size(); set = next_++, ++done_) {
      try {
        if (!runner || resets_) runner.emplace(model_, config_);
        const auto first = inputs_.begin() + static_cast<ptrdiff_t>(set * set_size_);
        results_[set] = runner->Run({first, first + static_cast<ptrdiff_t>(set_size_)}, hooks);
      } catch (const Error& error) {
        next_ = size();
        throw Error(error.code(), "set " + std::to_string(set) + ": " + error.what());
      }
    }
  }

  const Model& model_;
  const Config& config_;
  const std::vector<std::string> inputs_;
  const size_t set_size_;
  const bool resets_;
  std::vector<std::vector<std::string>> results_;
  std::atomic<size_t> next_ = 0;
  std::atomic<size_t> done_ = 0;
  std::mutex terminal_;
  std::set<std::string> said_;
};

}  // namespace

int RunCommand(const Arguments& arguments) {
  arguments.ExpectPaths(1, "a model");
  Files files;
  const Config config = ConfigMaker(arguments, files).Make();
  Model entry = LoadEntry(arguments, files, arguments.paths[0]);
  std::vector<std::string> inputs = ReadInputSets(FilesOfTensors(arguments, "input", entry), files, entry);
  const bool is_one_set = inputs.size() == entry.info().input_count;
  std::vector<std::string> paths = FilesOfTensors(arguments, "output", entry);
  const Model model = WithInnerTensors(std::move(entry), arguments, paths);
  if (arguments.Has("dequantise")) CheckHasRealOutput(model);
  std::vector<std::string> formats;
  for (const std::string& path : paths) formats.push_back(FormatOfOutput(path, arguments.Has("dequantise")));

  Monitor monitor(arguments.Has("quiet"), arguments.Has("timing"));
  std::vector<OutputFile> outputs;
  if (is_one_set) {
    Runner runner(model, config);
    runner.Run(inputs, monitor.hooks());
    for (size_t i = 0; i < paths.size(); ++i) outputs.push_back({paths[i], runner.Output(i, formats[i].c_str())});
  } else {
    const bool keeps_state = arguments.Has("keep-state");
    Batch batch(model, config, std::move(inputs), keeps_state);
    // The config has checked it.
    const auto threads = static_cast<size_t>(std::strtod(arguments.Last("threads", "1").c_str(), nullptr));
    batch.Run(keeps_state ? 1 : threads, monitor.hooks());
    for (size_t i = 0; i < paths.size(); ++i) outputs.push_back({paths[i], batch.Output(i, formats[i])});
  }
  monitor.Finish();
  files.Write(outputs);
  if (arguments.Has("json")) PrintJson({{"document", "run"}, {"version", 1}, {"files", paths}});
  return kExitSuccess;
}

}  // namespace markeb::cli

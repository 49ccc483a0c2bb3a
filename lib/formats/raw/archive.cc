#include "formats/raw/archive.h"

#include <algorithm>
#include <string_view>

#include "absl/base/casts.h"
#include "formats/raw/forms.h"
#include "formats/raw/places.h"
#include "formats/raw/zip.h"
#include "run/npy.h"
#include "support/math.h"
#include "support/text.h"

namespace markeb::raw {
namespace {

constexpr int64_t kRawRank = 6;
constexpr int64_t kMaxRawTensors = 65536;
// It ends the comment, after the notes. They are no key, so that readers see exactly the keys of Vela's files.
constexpr char kArchiveComment[] = "Compiled by markeb";

using run::Array;
using Entries = std::vector<std::pair<std::string, std::string>>;

std::string JobKey(int64_t job) { return safe::StrFormat("job_%d_cmd_data", job); }

// ---- Writing

// Python's pickle format, protocol 2: a program for a stack machine.
std::string PickledText(const std::string& text) {
  return "X" + std::string({static_cast<char>(text.size()), 0, 0, 0}) + text;
}

std::string PickledFloat(double value) {
  std::string code = "G";
  for (int shift = 56; shift >= 0; shift -= 8) code += static_cast<char>(absl::bit_cast<uint64_t>(value) >> shift);
  return code;
}

// numpy.array([items], type)
std::string PickledArray(const std::string& items, const std::string& type) {
  return "cnumpy\narray\n(" + items + "l" + PickledText(type) + "\x86R";
}

std::string PickledQuantisation(const model::Tensor& tensor) {
  std::string scales;
  std::string zero_points;
  for (float scale : tensor.quantization.scales) scales += PickledFloat(scale);
  for (int64_t zero_point : tensor.quantization.zero_points)
    safe::StrAppendFormat(&zero_points, "I%d\n", static_cast<int32_t>(zero_point));
  const char* kind = tensor.quantization.scales.empty()
                         ? "none"
                         : (tensor.quantization.scales.size() == 1 ? "per_tensor" : "per_channel");
  return "(" + PickledText("quant_type") + PickledText(kind) + PickledText("scale") + PickledArray(scales, "float32") +
         PickledText("zero_point") + PickledArray(zero_points, "int32") + "d";
}

void AddIntegers(Entries& entries, const std::string& key, std::vector<int64_t> shape,
                 const std::vector<int64_t>& values) {
  // NumPy makes an empty list an array of floats, and so it is in Vela's files.
  if (values.empty()) shape = {0};
  const ByteSpan data(reinterpret_cast<const uint8_t*>(values.data()), values.size() * sizeof(int64_t));
  entries.emplace_back(key + ".npy", run::WriteNpy({values.empty() ? "<f8" : "<i8", shape, data}));
}

void AddByteString(Entries& entries, const std::string& key, ByteSpan bytes) {
  // NumPy has no string type of size 0.
  static constexpr uint8_t kPadding[1] = {};
  if (bytes.empty()) bytes = kPadding;
  entries.emplace_back(key + ".npy", run::WriteNpy({safe::StrFormat("|S%d", bytes.size()), {}, bytes}));
}

void AddScratch(Entries& entries, const std::string& key, int64_t size_bytes, int region) {
  AddIntegers(entries, key + "_shape", {1}, {size_bytes});
  AddIntegers(entries, key + "_size", {}, {size_bytes});
  AddIntegers(entries, key + "_region", {}, {region});
}

Status AddTensors(Entries& entries, const std::string& role, const std::vector<model::Tensor>& tensors) {
  std::vector<int64_t> shapes, element_sizes, regions, offsets, zero_points;
  std::string quantisation;
  for (const model::Tensor& tensor : tensors) {
    if (std::ssize(tensor.shape) > kRawRank) {
      return Unsupported("%s '%s' has %d axes, and the raw format holds 6", role, tensor.name, tensor.shape.size());
    }
    shapes.insert(shapes.end(), kRawRank - tensor.shape.size(), 1);
    shapes.insert(shapes.end(), tensor.shape.begin(), tensor.shape.end());
    element_sizes.push_back(tensor.ElementBytes());
    regions.push_back(tensor.region);
    offsets.push_back(tensor.offset);
    zero_points.push_back(tensor.quantization.zero_point());
    quantisation += PickledQuantisation(tensor);
  }
  const int64_t count = std::ssize(tensors);
  AddIntegers(entries, role + "_shape", {count, kRawRank}, shapes);
  AddIntegers(entries, role + "_elem_size", {count}, element_sizes);
  AddIntegers(entries, role + "_region", {count}, regions);
  AddIntegers(entries, role + "_offset", {count}, offsets);
  if (tensors.empty()) {
    AddIntegers(entries, role + "_quantization", {0}, {});
    return OkStatus();
  }
  const std::string pickle = "\x80\x02" + PickledArray(quantisation, "object") + ".";
  entries.emplace_back(role + "_quantization.npy", run::WriteNpy({"|O", {count}, SpanOf(pickle)}));
  // Vela has no such key. It lets a reader start the state without running a pickle.
  if (role == "variable") AddIntegers(entries, "variable_zero_point", {count}, zero_points);
  return OkStatus();
}

// What ExecuTorch fills region 5 from. For a variable elsewhere it refuses the file, as it must: it keeps no arena.
void AddInitialValues(Entries& entries, const std::vector<model::Tensor>& variables) {
  const auto has_start = [](const model::Tensor& state) {
    return state.initial || state.region == target::kPersistentRegion;
  };
  if (std::ranges::none_of(variables, has_start)) return;
  const int64_t width = std::ranges::max(variables, {}, &model::Tensor::ByteSize).ByteSize();
  Bytes rows(variables.size() * width);
  std::vector<int64_t> sizes;
  for (const model::Tensor& variable : variables) {
    std::ranges::copy(variable.InitialBytes(), rows.begin() + std::ssize(sizes) * width);
    sizes.push_back(variable.ByteSize());
  }
  entries.emplace_back("variable_data.npy", run::WriteNpy({safe::StrFormat("|S%d", width), {std::ssize(sizes)}, rows}));
  AddIntegers(entries, "variable_data_size", {std::ssize(sizes)}, sizes);
}

void AddJobs(Entries& entries, const model::Program& program) {
  if (!program.bands && !program.resident) return AddByteString(entries, "cmd_data", program.streams.front().bytes);
  for (size_t job = 0; job < program.streams.size(); ++job)
    AddByteString(entries, JobKey(job), program.streams[job].bytes);
  if (const std::optional<model::Bands>& bands = program.bands)
    AddIntegers(entries, "bands", {3}, {bands->input, bands->rows, bands->size_bytes});
  if (const std::optional<model::Resident>& resident = program.resident) {
    AddByteString(entries, "load_cmd_data", program.loader.bytes);
    AddIntegers(entries, "resident", {3}, {resident->region, resident->offset, resident->size_bytes});
  }
}

// ---- Reading

class ArchiveReader {
 public:
  explicit ArchiveReader(std::map<std::string, ZipEntry> entries) : entries_(std::move(entries)) {}

  bool Has(const std::string& key) const { return entries_.contains(key + ".npy"); }

  StatusOr<Array> Get(const std::string& key) const {
    const auto entry = entries_.find(key + ".npy");
    if (entry == entries_.end()) return InvalidModel("the archive has no '%s'", key);
    const StatusOr<ByteSpan> content = entry->second.Content();
    StatusOr<Array> array = content.ok() ? run::ReadNpy(*content) : content.status();
    if (!array.ok()) return WithContext(array.status(), "the archive's '%s'", key);
    return array;
  }

  // An absent key counts as an empty list.
  StatusOr<std::vector<int64_t>> Integers(const std::string& key) const {
    std::vector<int64_t> values;
    if (!Has(key)) return values;
    MARKEB_ASSIGN_OR_RETURN(const Array array, Get(key));
    const bool wide = array.descriptor == "<i8";
    if (!array.data.empty() && !wide && array.descriptor != "<i4") {
      return InvalidModel("the archive's '%s' does not hold integers", key);
    }
    for (size_t at = 0; at < array.data.size(); at += wide ? 8 : 4) {
      values.push_back(wide ? Load<int64_t>(&array.data[at]) : Load<int32_t>(&array.data[at]));
    }
    return values;
  }

  StatusOr<int64_t> RegionBytes(const std::string& key) const {
    MARKEB_ASSIGN_OR_RETURN(const std::vector<int64_t> shape, Integers(key));
    if (shape.empty()) return 0;
    if (shape.size() != 1 || shape[0] < 0) return InvalidModel("the archive's '%s' is not one size", key);
    if (shape[0] > kMostRegionBytes)
      return LimitExceeded("the archive's '%s' is %d; the limit is 256 MiB", key, shape[0]);
    return shape[0];
  }

 private:
  std::map<std::string, ZipEntry> entries_;
};

Status ReadJobs(const ArchiveReader& archive, model::Program& program) {
  MARKEB_ASSIGN_OR_RETURN(const auto bands, archive.Integers("bands"));
  MARKEB_ASSIGN_OR_RETURN(const auto resident, archive.Integers("resident"));
  if (!bands.empty()) {
    const bool is_input = bands.size() == 3 && bands[0] >= 0 && bands[0] < std::ssize(program.inputs);
    const int64_t image_bytes = is_input ? program.inputs[bands[0]].ByteSize() : 0;
    if (!is_input || bands[1] < 1 || bands[2] < bands[1] || bands[2] > image_bytes)
      return InvalidModel("the archive's bands are no part of an input");
    program.bands = {static_cast<int>(bands[0]), bands[1], bands[2], CeilDiv(image_bytes, bands[2])};
  }
  if (!resident.empty()) {
    const bool is_region =
        resident.size() == 3 && (resident[0] == target::kArenaRegion || resident[0] == target::kFastRegion);
    if (!is_region || resident[1] < 0 || resident[2] < 1 ||
        resident[2] > program.region_bytes[resident[0]] - resident[1])
      return InvalidModel("the archive's resident weights lie outside their region");
    program.resident = {static_cast<int>(resident[0]), resident[1], resident[2]};
    MARKEB_ASSIGN_OR_RETURN(const Array loader, archive.Get("load_cmd_data"));
    program.loader.bytes = loader.data;
  }
  for (int64_t job = 0; job < (program.bands ? program.bands->count : 1); ++job) {
    MARKEB_ASSIGN_OR_RETURN(const Array commands,
                            archive.Get(program.bands || program.resident ? JobKey(job) : "cmd_data"));
    program.streams.push_back({.bytes = commands.data});
  }
  return OkStatus();
}

StatusOr<std::vector<model::Tensor>> ReadTensors(const ArchiveReader& archive, const std::string& role) {
  MARKEB_ASSIGN_OR_RETURN(const auto shapes, archive.Integers(role + "_shape"));
  MARKEB_ASSIGN_OR_RETURN(const auto element_sizes, archive.Integers(role + "_elem_size"));
  MARKEB_ASSIGN_OR_RETURN(const auto regions, archive.Integers(role + "_region"));
  MARKEB_ASSIGN_OR_RETURN(const auto offsets, archive.Integers(role + "_offset"));
  MARKEB_ASSIGN_OR_RETURN(const auto zero_points, archive.Integers(role + "_zero_point"));
  MARKEB_ASSIGN_OR_RETURN(const auto forms, archive.Integers(role + "_form"));
  const size_t count = offsets.size();
  if (count > kMaxRawTensors) return LimitExceeded("the archive has %d %ss; the limit is 65,536", count, role);
  // Older versions of Vela pad shapes to four axes.
  const size_t rank = count == 0 ? 0 : shapes.size() / count;
  if (element_sizes.size() != count || regions.size() != count || shapes.size() != count * rank || rank > kRawRank) {
    return InvalidModel("the archive's %s lists differ in length", role);
  }
  std::vector<model::Tensor> tensors(count);
  for (size_t i = 0; i < count; ++i) {
    tensors[i] = {.name = safe::StrFormat("%s%d", role, i),
                  .shape = std::vector<int64_t>(shapes.data() + i * rank, shapes.data() + (i + 1) * rank),
                  .is_variable = role == "variable",
                  .offset = offsets[i]};
    if (zero_points.size() == count) tensors[i].quantization = {.scales = {1.0f}, .zero_points = {zero_points[i]}};
    Status status = CompleteTensor(tensors[i], element_sizes[i], regions[i]);
    if (status.ok() && forms.size() == count * kFormFigures)
      status = SetForm(std::span(forms).subspan(i * kFormFigures), tensors[i]);
    MARKEB_RETURN_IF_ERROR(WithContext(status, "the archive's %s %d", role, i));
  }
  return tensors;
}

Status ReadInitialValues(const ArchiveReader& archive, std::vector<model::Tensor>& variables) {
  MARKEB_ASSIGN_OR_RETURN(const auto sizes, archive.Integers("variable_data_size"));
  if (sizes.empty()) return OkStatus();
  MARKEB_ASSIGN_OR_RETURN(const Array rows, archive.Get("variable_data"));
  if (sizes.size() != variables.size()) return InvalidModel("the archive's variable lists differ in length");
  const int64_t width = std::ssize(rows.data) / std::ssize(sizes);
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] == 0) continue;
    if (sizes[i] != variables[i].ByteSize() || sizes[i] > width)
      return InvalidModel("the archive's variable %d has %d bytes, and its data %d", i, variables[i].ByteSize(),
                          sizes[i]);
    const ByteSpan row = rows.data.subspan(i * width, sizes[i]);
    variables[i].initial = std::make_shared<const Bytes>(row.begin(), row.end());
  }
  return OkStatus();
}

}  // namespace

StatusOr<std::string> WriteArchive(const model::Program& program) {
  const int64_t fast_bytes = program.region_bytes[target::kFastRegion];
  Entries entries;
  AddJobs(entries, program);
  AddByteString(entries, "weight_data", program.constants);
  AddIntegers(entries, "weight_region", {}, {target::kConstantRegion});
  AddScratch(entries, "scratch", program.region_bytes[target::kArenaRegion], target::kArenaRegion);
  AddScratch(entries, "scratch_fast", fast_bytes, fast_bytes > 0 ? target::kFastRegion : 0);
  MARKEB_RETURN_IF_ERROR(AddTensors(entries, "input", program.inputs));
  MARKEB_RETURN_IF_ERROR(AddTensors(entries, "output", program.outputs));
  MARKEB_RETURN_IF_ERROR(AddTensors(entries, "variable", program.variables));
  AddInitialValues(entries, program.variables);
  MARKEB_ASSIGN_OR_RETURN(const std::string forms, WriteForms(program));
  return WriteZip(entries, ToText(program.notes) + forms + kArchiveComment);
}

bool IsArchive(ByteSpan file) {
  const std::string_view text = TextOf(file);
  return text.starts_with("PK\x03\x04") && text.find("cmd_data.npy") != std::string_view::npos;
}

bool IsMarkebsArchive(ByteSpan file) { return TextOf(file).ends_with(kArchiveComment); }

StatusOr<model::Program> ReadArchive(ByteSpan file) {
  MARKEB_ASSIGN_OR_RETURN(Zip zip, ReadZip(file));
  const ArchiveReader archive(std::move(zip.entries));
  MARKEB_ASSIGN_OR_RETURN(const Array constants, archive.Get("weight_data"));
  MARKEB_ASSIGN_OR_RETURN(const int64_t arena_bytes, archive.RegionBytes("scratch_shape"));
  MARKEB_ASSIGN_OR_RETURN(const int64_t fast_bytes, archive.RegionBytes("scratch_fast_shape"));
  model::Program program;
  MARKEB_ASSIGN_OR_RETURN(program.inputs, ReadTensors(archive, "input"));
  MARKEB_ASSIGN_OR_RETURN(program.outputs, ReadTensors(archive, "output"));
  MARKEB_ASSIGN_OR_RETURN(program.variables, ReadTensors(archive, "variable"));
  if (program.outputs.empty()) return InvalidModel("the archive lists no output");
  MARKEB_RETURN_IF_ERROR(ReadInitialValues(archive, program.variables));
  MARKEB_RETURN_IF_ERROR(ReadForms(TextOf(zip.comment), program));

  program.is_bare = true;
  program.notes = model::ParseNotes(TextOf(zip.comment));
  program.constants = constants.data;
  program.region_bytes = {std::ssize(constants.data), arena_bytes, fast_bytes};
  MARKEB_RETURN_IF_ERROR(ReadJobs(archive, program));
  MARKEB_RETURN_IF_ERROR(WithContext(CheckPlaces(program), "the archive"));
  program.MeasureTensorRegions();
  return program;
}

}  // namespace markeb::raw

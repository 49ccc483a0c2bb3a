#include "run/npy.h"

#include <charconv>
#include <optional>
#include <string_view>

#include "absl/strings/str_join.h"
#include "support/math.h"
#include "support/text.h"

namespace markeb::run {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr size_t kMaxAxes = 64;

struct TypeName {
  const char* type;
  const char* descriptor;
};

constexpr TypeName kTypeNames[] = {{"int8", "|i1"},    {"uint8", "|u1"},   {"int16", "<i2"},   {"uint16", "<u2"},
                                   {"int32", "<i4"},   {"uint32", "<u4"},  {"int64", "<i8"},   {"uint64", "<u8"},
                                   {"float16", "<f2"}, {"float32", "<f4"}, {"float64", "<f8"}, {"bool", "|b1"}};

void SkipAny(std::string_view& text, const char* characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

// The header is a Python dictionary. This gives the text from the value of `key` on.
std::string_view ValueOf(std::string_view header, std::string_view key) {
  const size_t at = header.find(key);
  if (at == std::string_view::npos) return {};
  header.remove_prefix(at + key.size());
  SkipAny(header, "'\"");
  SkipAny(header, ": ");
  return header;
}

std::optional<int64_t> TakeNumber(std::string_view& text) {
  int64_t number = 0;
  const auto [rest, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (problem != std::errc() || number < 0) return std::nullopt;
  text.remove_prefix(rest - text.data());
  return number;
}

std::optional<std::vector<int64_t>> ParseShape(std::string_view text) {
  if (!text.starts_with('(')) return std::nullopt;
  text.remove_prefix(1);
  std::vector<int64_t> shape;
  for (SkipAny(text, " "); !text.starts_with(')'); SkipAny(text, "L, ")) {
    const std::optional<int64_t> size = TakeNumber(text);
    if (!size || shape.size() == kMaxAxes) return std::nullopt;
    shape.push_back(*size);
  }
  return shape;
}

// Sets the descriptor, in the spelling of kTypeNames, and returns the size of an element.
StatusOr<int64_t> ParseDescriptor(std::string_view text, std::string& descriptor) {
  SkipAny(text, "'\"");
  descriptor = text.substr(0, std::min<size_t>(text.find_first_of("'\""), 24));
  std::string_view digits = std::string_view(descriptor).substr(std::min<size_t>(2, descriptor.size()));
  const std::optional<int64_t> size = TakeNumber(digits);
  if (!size || !digits.empty() || std::string_view("iufbS").find(descriptor[1]) == std::string_view::npos) {
    return InvalidModel("the .npy array's type '%s' is not a plain number", descriptor);
  }
  const bool has_order = *size > 1 && descriptor[1] != 'S';
  if (has_order && descriptor[0] == '>') return InvalidModel("the .npy array is big-endian; save it little-endian");
  descriptor[0] = has_order ? '<' : '|';
  return *size;
}

}  // namespace

bool IsNpy(ByteSpan file) { return TextOf(file).starts_with(kNpyMagic); }

StatusOr<Array> ReadNpy(ByteSpan file) {
  if (!IsNpy(file) || file.size() < 12) return InvalidModel("this is not a .npy file");
  if (file[6] < 1 || file[6] > 3) return InvalidModel("the .npy file has the unknown version %d", file[6]);
  const size_t start = file[6] == 1 ? 10 : 12;
  const size_t header_bytes = file[6] == 1 ? Load<uint16_t>(&file[8]) : Load<uint32_t>(&file[8]);
  if (header_bytes > file.size() - start) return InvalidModel("the .npy file ends inside its header");
  const std::string_view header = TextOf(file.subspan(start, header_bytes));

  Array array = {.data = file.subspan(start + header_bytes)};
  MARKEB_ASSIGN_OR_RETURN(const int64_t element_bytes, ParseDescriptor(ValueOf(header, "descr"), array.descriptor));
  std::optional<std::vector<int64_t>> shape = ParseShape(ValueOf(header, "shape"));
  if (!shape) return InvalidModel("the .npy header has no valid shape");
  if (!ValueOf(header, "fortran_order").starts_with("False")) {
    return InvalidModel("the .npy array is not in C order; save numpy.ascontiguousarray of it");
  }
  array.shape = *shape;
  shape->push_back(element_bytes);
  if (CheckedProduct(*shape) != std::ssize(array.data)) {
    return InvalidModel("the .npy file's %d bytes of data do not suit its shape and type", array.data.size());
  }
  return array;
}

std::string WriteNpy(const Array& array) {
  std::string header = safe::StrFormat("{'descr': '%s', 'fortran_order': False, 'shape': (%s%s), }", array.descriptor,
                                       absl::StrJoin(array.shape, ", "), array.shape.size() == 1 ? "," : "");
  // The data starts at a multiple of 64.
  header.resize(RoundUp(std::ssize(header) + 11, 64) - 11, ' ');
  header += '\n';
  std::string file(kNpyMagic);
  file += {1, 0, static_cast<char>(header.size() & 0xFF), static_cast<char>(header.size() >> 8)};
  return (file += header) += TextOf(array.data);
}

std::string DescriptorOfType(const std::string& type) {
  for (const TypeName& name : kTypeNames) {
    if (type == name.type) return name.descriptor;
  }
  return "";
}

std::string TypeOfDescriptor(const std::string& descriptor) {
  for (const TypeName& name : kTypeNames) {
    if (descriptor == name.descriptor) return name.type;
  }
  return descriptor;
}

}  // namespace markeb::run

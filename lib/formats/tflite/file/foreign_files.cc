// Tells the user what a file is when it is no TFLite model.
#include <algorithm>
#include <string_view>

#include "absl/strings/ascii.h"
#include "formats/tflite/file/reader.h"

namespace markeb::tflite {
namespace {

using std::string_view_literals::operator""sv;

struct FileMagic {
  size_t offset;
  std::string_view bytes;
  const char* description;
};

constexpr FileMagic kFileMagics[] = {
    {0, "version https://git-lfs", "a Git LFS pointer, not the model itself; run 'git lfs pull'"},
    {0, "PK\x03\x04", "a zip archive (as .keras, .pt and .npz files are); unpack it, or convert the model to TFLite"},
    {0, "\x89HDF\r\n", "an HDF5 file (a Keras .h5 model); convert it with TensorFlow's TFLite converter"},
    {0, "\x1f\x8b", "gzip data; unpack it first"},
    {0, "\x93NUMPY", "a NumPy array, not a model"},
    {0,
     "\x7f"
     "ELF",
     "an ELF executable, not a model"},
    {0, "\x89PNG", "a PNG image, not a model"},
    {0, "\xff\xd8\xff", "a JPEG image, not a model"},
    {0, "GGUF", "a GGUF model; markeb reads TFLite and TOSA"},
    {0, "COP1", "a bare Ethos-U driver payload, not a model"},
    {0, "COP2", "a bare Ethos-U driver payload, not a model"},
    {4, "TOSA", "a TOSA flatbuffer, not a TFLite model"},
};

// An ONNX model is a protocol buffer that starts with a small version number and then one of a few other fields.
bool LooksLikeOnnx(std::string_view head) {
  return head.size() >= 4 && head[0] == 0x08 && head[1] >= 1 && head[1] <= 20 &&
         "\x12\x1a\x22\x28\x32\x3a\x42"sv.find(head[2]) != std::string_view::npos;
}

bool LooksLikeText(std::string_view head) {
  const auto is_control = [](uint8_t c) { return c < 0x20 && !absl::ascii_isspace(c); };
  const auto is_ascii = [](uint8_t c) { return c < 0x80; };
  return std::none_of(head.begin(), head.end(), is_control) &&
         4 * std::count_if(head.begin(), head.end(), is_ascii) > std::ssize(head);
}

}  // namespace

bool HasTfliteIdentifier(ByteSpan file) { return file.size() >= 8 && std::memcmp(&file[4], "TFL3", 4) == 0; }

std::string DescribeForeignFile(ByteSpan file) {
  if (file.empty()) return "the file is empty";
  std::string head(file.begin(), file.begin() + std::min<size_t>(file.size(), 512));
  const std::string prefix = "the file seems to be ";
  for (const FileMagic& magic : kFileMagics) {
    if (head.size() > magic.offset && head.compare(magic.offset, magic.bytes.size(), magic.bytes.data()) == 0) {
      return prefix + magic.description;
    }
  }
  if (LooksLikeOnnx(head)) return prefix + "an ONNX model; convert it to TFLite";
  absl::AsciiStrToLower(&head);
  if (LooksLikeText(head)) {
    if (head.find("<html") != std::string::npos || head.find("<!doctype html") != std::string::npos) {
      return prefix + "an HTML page; download the raw file, not the page that shows it";
    }
    return prefix + "text, not a TFLite model";
  }
  if (file.size() < 8) return safe::StrFormat("the file is truncated: it has only %d bytes", file.size());
  return "the file is not a TFLite model: it lacks the identifier TFL3 at byte 4";
}

}  // namespace markeb::tflite

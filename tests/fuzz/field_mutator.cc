// Changes the numbers in a .tflite or .tosa file and leaves its structure alone, so that the file stays a valid
// flatbuffer and the wrong content reaches the compiler.
#include <algorithm>
#include <bit>
#include <iterator>
#include <limits>
#include <vector>

#include "formats/tosa/file/reader.h"
#include "ir_tools/random.h"
#include "support/bytes.h"

namespace markeb::fuzz {
namespace {

// One letter for each field of a table, in the schema's order:
//   b, i          a byte, an int
//   B, I, F, L    a vector of bytes, ints, floats, longs
//   ?             a byte or a vector of ints, whichever it looks like
//   q, o, a       a table: TFLite's quantisation or options, TOSA's attributes
//   other letters a vector of tables, as below
constexpr const char* kTfliteFields = "-cg-d";
constexpr const char* kTosaFields = "-r";

const char* FieldsOf(char kind) {
  switch (kind) {
    case 'c':  // Operator codes.
      return "b-ii";
    case 'g':  // Subgraphs.
      return "tIIp";
    case 'd':  // Buffers.
      return "B";
    case 't':  // Tensors.
      return "Ibi-qb-I";
    case 'q':
      return "--FL--i";
    case 'p':  // Operators.
      return "iIIboB--I";
    case 'r':  // TOSA's regions.
      return "-k";
    case 'k':  // Blocks.
      return "-uv--s";
    case 'u':  // Operators.
      return "iba";
    case 'v':  // Tensors.
      return "-IiB";
    case 's':  // Shapes.
      return "-iB";
    case 'a':
      return "?????";
    default:
      return "bbbbbbbb";  // The low byte of any option will do.
  }
}

struct Number {
  size_t position;
  char kind;
};

class Survey {
 public:
  Survey(ByteSpan file, const char* root_fields) : file_(file) { Table(Follow(0), root_fields); }

  // Each field, and each vector as a whole, is as likely to be chosen as any other.
  const std::vector<std::vector<Number>>& groups() const { return groups_; }

 private:
  template <typename T>
  T Read(size_t position) const {
    return position < file_.size() && file_.size() - position >= sizeof(T) ? Load<T>(&file_[position]) : 0;
  }

  size_t Follow(size_t position) const { return position + Read<uint32_t>(position); }

  void Table(size_t table, const char* fields) {
    const size_t vtable = table - Read<int32_t>(table);
    for (size_t id = 0; fields[id] != 0 && 4 + 2 * id < Read<uint16_t>(vtable); ++id) {
      const uint16_t offset = Read<uint16_t>(vtable + 4 + 2 * id);
      if (offset != 0 && fields[id] != '-') Field(table + offset, fields[id]);
    }
  }

  bool LeadsToShortVector(size_t position) const {
    const uint32_t offset = Read<uint32_t>(position);
    return offset != 0 && offset % 4 == 0 && offset < 256 && Read<uint32_t>(position + offset) <= 8;
  }

  void Field(size_t position, char kind) {
    if (kind == '?') kind = LeadsToShortVector(position) ? 'I' : 'b';
    if (kind == 'b' || kind == 'i') return groups_.push_back({{position, kind}});
    const size_t target = Follow(position);
    if (kind == 'q' || kind == 'o' || kind == 'a') return Table(target, FieldsOf(kind));
    const size_t length = std::min<size_t>(Read<uint32_t>(target), 64);
    if (kind >= 'a') {
      for (size_t i = 0; i < length; ++i) Table(Follow(target + 4 + 4 * i), FieldsOf(kind));
      return;
    }
    std::vector<Number>& group = groups_.emplace_back(1, Number{target, 'n'});
    for (size_t i = 0; i < length; ++i) {
      const size_t element = target + 4 + i * (kind == 'B' ? 1 : kind == 'L' ? 8 : 4);
      // Constants are often parameters, of 32 bits.
      const char number = kind == 'F' ? 'f' : kind == 'B' && i % 4 != 0 ? 'b' : 'i';
      group.insert(group.end(), 3, {element, number});
    }
  }

  ByteSpan file_;
  std::vector<std::vector<Number>> groups_;
};

int32_t Changed(int32_t value, char kind, ir::Random& random) {
  const auto pick = [&](const auto& values) { return values[random.Between(0, std::ssize(values) - 1)]; };
  if (kind == 'n') return static_cast<int32_t>(random.Between(0, static_cast<uint32_t>(value)));
  if (kind == 'f') {
    using Limits = std::numeric_limits<float>;
    const float factors[] = {
        0, -1, 2, 0.5f, 3.7f, 1e-3f, 1e3f, 1e-9f, 1e9f, 1e-38f, Limits::infinity(), Limits::quiet_NaN()};
    return std::bit_cast<int32_t>(std::bit_cast<float>(value) * pick(factors));
  }
  constexpr int64_t kEdges[] = {0, 1, -1, 127, 128, -128, 255, 256, 32767, -32768, 65536, 65537, INT32_MAX, INT32_MIN};
  const int64_t choices[] = {value + int64_t{1},    value - int64_t{1},     value * int64_t{2},
                             random.Between(0, 20), random.Between(0, 160), pick(kEdges)};
  return static_cast<int32_t>(pick(choices));
}

}  // namespace
}  // namespace markeb::fuzz

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  namespace fuzz = markeb::fuzz;
  markeb::ir::Random random(seed);
  const bool tosa = markeb::tosa::HasTosaIdentifier({data, size});
  // TFLite has a second target for damage to its structure. TOSA has only this one.
  if (size < 8 || (tosa && random.Between(0, 1) == 0)) return LLVMFuzzerMutate(data, size, max_size);
  const fuzz::Survey survey({data, size}, tosa ? fuzz::kTosaFields : fuzz::kTfliteFields);
  // The last byte lies after the flatbuffer, and chooses the options.
  if (survey.groups().empty() || random.Between(0, 7) == 0) {
    data[size - 1] = static_cast<uint8_t>(random.Next());
    return size;
  }
  const auto& group = survey.groups()[random.Between(0, std::ssize(survey.groups()) - 1)];
  const auto [position, kind] = group[random.Between(0, std::ssize(group) - 1)];
  const size_t width = kind == 'b' ? 1 : 4;
  if (position > size - width) return size;
  int32_t value = 0;
  std::memcpy(&value, data + position, width);
  value = fuzz::Changed(value, kind, random);
  std::memcpy(data + position, &value, width);
  return size;
}

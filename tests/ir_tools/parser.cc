#include "ir_tools/parser.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "ir/attributes.h"
#include "ir/builder.h"
#include "ir/scalar.h"
#include "ir/text.h"
#include "ir/verifier.h"
#include "ir_tools/random.h"

namespace markeb::ir {
namespace {

// A few words of text must not ask for unbounded memory.
constexpr int64_t kMaxGeneratedNumbers = int64_t{1} << 25;

std::vector<std::string_view> SplitAt(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (size_t begin = text.find_first_not_of(separators); begin != text.npos;) {
    const size_t end = std::min(text.find_first_of(separators, begin), text.size());
    parts.push_back(text.substr(begin, end - begin));
    begin = text.find_first_not_of(separators, end);
  }
  return parts;
}

// "3", "3x3" or "[3,3]".
std::optional<Dims> ParseNumbers(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  Dims numbers;
  for (std::string_view part : SplitAt(text, ",x")) {
    const auto [end, error] = std::from_chars(part.data(), part.data() + part.size(), numbers.emplace_back());
    if (error != std::errc() || end != part.data() + part.size()) return std::nullopt;
  }
  return numbers;
}

StatusOr<Type> ParseType(std::string_view text) {
  const size_t bracket = std::min(text.find('['), text.size());
  for (int i = 0; i <= static_cast<int>(DataType::kInt64) && bracket < text.size(); ++i) {
    const auto element = static_cast<DataType>(i);
    if (text.substr(0, bracket) != NameOf(element)) continue;
    if (auto shape = ParseNumbers(text.substr(bracket))) return Type{element, *std::move(shape)};
  }
  return InvalidModel("'%s' is no type; write one like i8[1,8,8,4]", std::string(text));
}

// The key=value words of one line. It remembers the first fault, and keeps returning harmless values after it.
class AttributeParser : public AttributeCodec {
 public:
  explicit AttributeParser(int64_t& budget) : budget_(budget) {}

  void Add(std::string_view key, std::string_view value) {
    if (!words_.emplace(key, value).second) Fail(InvalidModel("%s is given twice", std::string(key)));
  }

  Status Finish() const {
    if (!status_.ok() || words_.empty()) return status_;
    return InvalidModel("this operator has no attribute '%s'", std::string(words_.begin()->first));
  }

  void Fail(const Status& status) { status_.Update(status); }
  bool Has(const char* key) const { return words_.contains(key); }
  bool IsRandom(const char* key) const { return Has(key) && words_.at(key).starts_with("random("); }

  void Numbers(const char* key, Dims& values, const Dims& absent, int64_t low, int64_t high) override {
    if (Has(key)) values = Data(key, absent.size(), low, high);
    values.resize(absent.size());
  }

  void List(const char* key, Dims& values) override {
    const auto word = Take(key);
    if (!word) return;
    const auto numbers = ParseNumbers(*word);
    if (!numbers) return Fail(InvalidModel("%s=%s is no list of integers", key, std::string(*word)));
    values = *numbers;
  }

  void Word(const char* key, int& index, int, std::span<const char* const> words) override {
    const auto word = Take(key);
    if (!word) return;
    const auto found = std::find(words.begin(), words.end(), *word);
    if (found == words.end()) return Fail(InvalidModel("%s cannot be '%s'", key, std::string(*word)));
    index = static_cast<int>(found - words.begin());
  }

  // Takes the attribute if it is random(seed).
  std::optional<Random> TakeRandom(const char* key) {
    const auto found = words_.find(key);
    if (!IsRandom(key) || !found->second.ends_with(')')) return {};
    const auto seed = ParseNumbers(found->second.substr(7, found->second.size() - 8));
    if (!seed || seed->size() != 1) return {};
    words_.erase(found);
    return Random(seed->front());
  }

  bool Affords(std::optional<int64_t> count) {
    if (!count || *count < 0 || *count > budget_) {
      Fail(InvalidModel("the text's constants must have 0 to %d elements in all", kMaxGeneratedNumbers));
      return false;
    }
    budget_ -= *count;
    return true;
  }

  // `count` numbers: a list, one number for all, random(seed), or nothing for zeros. Empty after a fault.
  Dims Data(const char* key, std::optional<int64_t> count, int64_t low, int64_t high) {
    if (!Affords(count)) return {};
    if (auto random = TakeRandom(key)) {
      Dims values(*count);
      for (int64_t& value : values) {
        value = random->Between(std::max(low, MinOf(DataType::kInt32)), std::min(high, MaxOf(DataType::kInt32)));
      }
      return values;
    }
    Dims values = {0};
    List(key, values);
    if (values.size() == 1) values = Dims(*count, values[0]);
    const auto outside = [&](int64_t value) { return value < low || value > high; };
    if (values.size() == *count && std::none_of(values.begin(), values.end(), outside)) return values;
    Fail(InvalidModel("%s needs %d numbers from %d to %d", key, *count, low, high));
    return {};
  }

 private:
  std::optional<std::string_view> Take(const char* key) {
    auto entry = words_.extract(key);
    return entry.empty() ? std::nullopt : std::optional(entry.mapped());
  }

  std::map<std::string_view, std::string_view> words_;
  int64_t& budget_;
  Status status_;
};

// Biases and scales that spread the results of uniform inputs over the output's range.
void FillAtRandom(Filter& filter, int64_t count, DataType input, DataType output, Random random) {
  filter.values.resize(count);
  for (int16_t& value : filter.values) value = static_cast<int16_t>(random.Between(-127, 127));
  const int64_t taps = count / filter.output_depth;
  const double spread = std::sqrt(static_cast<double>(taps)) * 42 * (SizeOf(input) == 1 ? 128 : 32768);
  const double real = (SizeOf(output) == 1 ? 48 : 12000) / spread;
  for (int64_t o = 0; o < filter.output_depth; ++o) {
    filter.biases[o] = random.Between(-4096, 4096);
    const Scale scale = ScaleOf(real * static_cast<double>(random.Between(70, 130)) / 100);
    filter.scales[o] = SizeOf(input) == 1 ? scale : ReducedScale(scale);
  }
}

std::shared_ptr<const Filter> ParseFilter(AttributeParser& parser, const Window& window, int64_t groups,
                                          const Type& input, const Type& output) {
  if (input.shape.empty() || output.shape.empty() || groups < 1 || output.shape.back() < 1) return nullptr;
  Filter filter{output.shape.back(), window.y.taps, window.x.taps, input.shape.back() / groups};
  const auto count = CheckedProduct(Dims{filter.output_depth, filter.height, filter.width, filter.input_depth});
  if (!parser.Affords(filter.output_depth) || !parser.Affords(count)) return nullptr;
  filter.biases.resize(filter.output_depth);
  filter.scales.resize(filter.output_depth);
  if (const auto random = parser.TakeRandom("weights")) {
    FillAtRandom(filter, *count, input.element, output.element, *random);
  } else {
    const Dims weights = parser.Data("weights", count, MinOf(DataType::kInt16), MaxOf(DataType::kInt16));
    filter.values.assign(weights.begin(), weights.end());
  }
  if (parser.Has("biases")) {
    filter.biases = parser.Data("biases", filter.output_depth, MinOf(DataType::kInt64), MaxOf(DataType::kInt64));
  }
  Dims scales;
  parser.List("scales", scales);
  if (!scales.empty() && scales.size() != 2 && scales.size() != 2 * filter.scales.size()) {
    parser.Fail(InvalidModel("scales needs a multiplier and a shift, once or for each output channel"));
    return nullptr;
  }
  for (size_t o = 0; o < filter.scales.size() && !scales.empty(); ++o) {
    const int64_t* pair = &scales[2 * o % scales.size()];
    filter.scales[o] = {static_cast<uint32_t>(pair[0]), static_cast<int32_t>(pair[1])};
    if (filter.scales[o].multiplier != pair[0] || filter.scales[o].shift != pair[1]) {
      parser.Fail(InvalidModel("scales has a number of more than 32 bits"));
    }
  }
  return std::make_shared<const Filter>(std::move(filter));
}

void ParseTable(AttributeParser& parser, OutputStage& stage, DataType output) {
  if (stage.lookup == Lookup::kNone || stage.lookup >= Lookup::kTanh) return;
  const bool interpolated = stage.lookup >= Lookup::kInt16;
  const DataType entry = interpolated ? DataType::kInt16 : SizeOf(output) > 1 ? DataType::kInt32 : output;
  // The NPUs hold the step between two samples in 16 bits.
  if (auto random = interpolated ? parser.TakeRandom("table") : std::nullopt) {
    for (int i = 0; i < 513; ++i) stage.table.push_back(static_cast<int32_t>(random->Between(-16000, 16000)));
    return;
  }
  const Dims table = parser.Data("table", interpolated ? 513 : 256, MinOf(entry), MaxOf(entry));
  stage.table.assign(table.begin(), table.end());
}

// Random entries are sorted, so that they rise as an exponential does.
std::vector<int32_t> ParseCurve(AttributeParser& parser, const char* key, int64_t count, int64_t most) {
  const bool random = parser.IsRandom(key);
  Dims entries = parser.Data(key, count, 0, most);
  if (random) std::sort(entries.begin(), entries.end());
  return {entries.begin(), entries.end()};
}

class GraphParser : private Builder {
 public:
  Status ParseLine(std::string_view line) {
    const std::vector<std::string_view> words = SplitAt(line.substr(0, line.find('#')), " \t\r");
    if (words.empty()) return OkStatus();
    const auto equals = std::find(words.begin(), words.end(), "=");
    const std::vector<std::string_view> names(words.begin(), equals == words.end() ? words.begin() : equals);
    const auto name = equals == words.end() ? words.begin() : equals + 1;
    if (name == words.end()) return InvalidModel("an operator must follow '='");
    const auto colon = std::find(name + 1, words.end(), ":");

    AttributeParser attributes(budget_);
    std::vector<ValueId> operands;
    for (auto word = name + 1; word != colon; ++word) {
      if (const size_t split = word->find('='); split != word->npos) {
        attributes.Add(word->substr(0, split), word->substr(split + 1));
        continue;
      }
      const auto found = values_.find(WithoutComma(*word));
      if (found == values_.end()) return InvalidModel("'%s' is not defined", std::string(*word));
      operands.push_back(found->second);
    }
    std::vector<Type> types;
    for (auto word = colon; word != words.end() && ++word != words.end();) {
      MARKEB_ASSIGN_OR_RETURN(types.emplace_back(), ParseType(WithoutComma(*word)));
    }
    if (types.size() != names.size()) return InvalidModel("each result needs one type after ':'");

    if (*name == "output" && names.empty()) {
      graph_.outputs.insert(graph_.outputs.end(), operands.begin(), operands.end());
    } else if (*name == "inputs" && names.empty()) {
      graph_.inputs = operands;
    } else {
      return ParseNode(*name, names, std::move(operands), std::move(types), attributes);
    }
    return attributes.Finish();
  }

  StatusOr<Graph> Complete() {
    int next = 0;
    for (const Value& value : graph_.values) next = std::max(next, value.source_tensor + 1);
    const auto number = [&](const std::vector<ValueId>& ids) {
      for (ValueId id : ids) {
        if (graph_.value(id).source_tensor < 0) graph_.values[id.index].source_tensor = next++;
      }
    };
    number(graph_.inputs);
    number(graph_.outputs);
    for (const Node& node : graph_.nodes) {
      if (std::holds_alternative<Opaque>(node.op)) number(node.operands);
      if (std::holds_alternative<Opaque>(node.op) || std::holds_alternative<Input>(node.op)) number(node.results);
    }
    if (Status status = Verify(graph_); !status.ok()) return InvalidModel("%s", MessageOf(status));
    return Finish();
  }

 private:
  static std::string_view WithoutComma(std::string_view word) {
    return word.substr(0, word.size() - word.ends_with(','));
  }

  Status ParseNode(std::string_view op_name, const std::vector<std::string_view>& names, std::vector<ValueId> operands,
                   std::vector<Type> types, AttributeParser& attributes) {
    constexpr int64_t kMaxIndex = 1 << 30;
    std::optional<Op> op = OpNamed(op_name);
    if (!op) return InvalidModel("there is no operator '%s'", std::string(op_name));
    VisitAttributes(*op, attributes);
    if (!types.empty()) ParseData(*op, operands, types[0], attributes);
    Dims source_op = {-1};
    Dims tensors(types.size(), -1);
    attributes.Numbers("source_op", source_op, {-1}, -1, kMaxIndex);
    attributes.Numbers("tensor", tensors, Dims(tensors), -1, kMaxIndex);

    const auto* input = std::get_if<Input>(&*op);
    const bool is_input = input != nullptr && !input->variable;
    set_source_op(static_cast<int>(source_op[0]));
    const std::vector<ValueId> results = AddNode(*std::move(op), std::move(operands), std::move(types));
    MARKEB_RETURN_IF_ERROR(attributes.Finish());
    if (Status status = VerifyNode(graph_, graph_.nodes.back()); !status.ok()) {
      return InvalidModel("%s", MessageOf(status));
    }
    for (size_t i = 0; i < results.size(); ++i) {
      const std::string_view name = WithoutComma(names[i]);
      if (!name.starts_with('%') || !values_.emplace(name, results[i]).second) {
        return InvalidModel("'%s' must be a new name that starts with %%", std::string(name));
      }
      Bind(results[i], static_cast<int>(tensors[i]), std::string(name.substr(1)));
    }
    if (is_input) graph_.inputs.push_back(results[0]);
    return OkStatus();
  }

  void ParseData(Op& op, const std::vector<ValueId>& operands, const Type& result, AttributeParser& attributes) const {
    if (auto* constant = std::get_if<Constant>(&op)) {
      const DataType element = result.element;
      const Dims values = attributes.Data("values", CheckedProduct(result.shape), MinOf(element), MaxOf(element));
      Builder scratch;
      const ValueId made = scratch.AddIntegers(result, values);
      constant->data = scratch.graph().Producer<Constant>(made)->data;
    }
    if (operands.empty()) return;
    const Type& input = graph_.type(operands[0]);
    if (OutputStage* stage = StageOf(op)) ParseTable(attributes, *stage, result.element);
    if (auto* conv = std::get_if<Conv>(&op)) {
      const int64_t groups = conv->depthwise && !input.shape.empty() ? input.shape.back() : conv->groups;
      conv->filter = ParseFilter(attributes, conv->window, groups, input, result);
    } else if (auto* transposed = std::get_if<TransposeConv>(&op)) {
      transposed->filter = ParseFilter(attributes, transposed->window, 1, input, result);
    } else if (auto* softmax = std::get_if<Softmax>(&op)) {
      const bool bytes = SizeOf(input.element) == 1;
      softmax->exponentials = ParseCurve(attributes, "exponentials", bytes ? 256 : 513, bytes ? INT32_MAX : INT16_MAX);
      if (!bytes) softmax->reciprocals = ParseCurve(attributes, "reciprocals", 513, INT16_MAX);
    } else if (auto* slice = std::get_if<Slice>(&op)) {
      if (slice->begin.empty()) slice->begin.resize(result.shape.size(), 0);
      if (slice->step.empty()) slice->step.resize(result.shape.size(), 1);
    } else if (auto* concat = std::get_if<Concat>(&op)) {
      ParsePlaces(*concat, operands, result.shape.size(), attributes);
    }
  }

  // Either the axis that the pieces follow one another on, or all their places in one list.
  void ParsePlaces(Concat& concat, const std::vector<ValueId>& pieces, int64_t rank,
                   AttributeParser& attributes) const {
    if (!attributes.Affords(rank * static_cast<int64_t>(pieces.size()))) return;
    Slice all{Dims(pieces.size() * rank, 0), Dims(pieces.size() * rank, 1)};
    if (attributes.Has("axis")) {
      const Dims axis = attributes.Data("axis", 1, 0, rank - 1);
      for (size_t i = 1; i < pieces.size() && !axis.empty(); ++i) {
        const Dims& before = graph_.type(pieces[i - 1]).shape;
        if (before.size() == rank)
          all.begin[i * rank + axis[0]] = all.begin[(i - 1) * rank + axis[0]] + before[axis[0]];
      }
    } else {
      attributes.Numbers("begin", all.begin, Dims(all.begin), 0, MaxOf(DataType::kInt64));
      attributes.Numbers("step", all.step, Dims(all.step), 1, MaxOf(DataType::kInt64));
    }
    for (size_t i = 0; i < pieces.size(); ++i) {
      const auto part = [&](const Dims& dims) { return Dims(dims.begin() + i * rank, dims.begin() + (i + 1) * rank); };
      concat.places.push_back({part(all.begin), part(all.step)});
    }
  }

  std::map<std::string_view, ValueId> values_;
  int64_t budget_ = kMaxGeneratedNumbers;
};

}  // namespace

StatusOr<Graph> ParseGraph(std::string_view text) {
  GraphParser parser;
  for (int64_t number = 1; !text.empty(); ++number) {
    const size_t end = std::min(text.find('\n'), text.size());
    MARKEB_RETURN_IF_ERROR(WithContext(parser.ParseLine(text.substr(0, end)), "line %d", number));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parser.Complete();
}

}  // namespace markeb::ir

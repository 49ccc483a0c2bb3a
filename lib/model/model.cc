#include "model/model.h"

#include "support/text.h"
#include "target/ini_text.h"

namespace markeb::model {

StatusOr<Entry> Entry::WithSignature(const std::string& key) const {
  std::string keys;
  for (const auto& [known, index] : model->signatures) {
    if (known == key) return Entry(model, index);
    keys += (keys.empty() ? "'" : ", '") + known + "'";
  }
  return InvalidArgument("the model has no signature '%s'; it has %s", key, keys.empty() ? "none" : keys);
}

StatusOr<Entry> Entry::WithOutput(const std::string& name) const {
  const Subgraph outline = model->Outline()[subgraph];
  std::vector<bool> is_inner(outline.tensors.size());
  for (const Operator& op : outline.operators) {
    for (const int tensor : op.outputs) is_inner[tensor] = true;
  }
  std::vector<std::string> names;
  std::vector<const Tensor*> found;
  for (size_t i = 0; i < is_inner.size(); ++i) {
    const Tensor& tensor = outline.tensors[i];
    if (!is_inner[i] && !tensor.is_variable) continue;
    if (names.emplace_back(Printable(tensor.name)) == name) found.push_back(&tensor);
  }
  for (const Tensor& output : outputs) {
    if (found.empty() && output.name == name) found.push_back(&output);
  }
  if (found.size() > 1) return InvalidArgument("%d tensors are named '%s'; rename them", found.size(), name);
  if (found.empty()) {
    return InvalidArgument("the model computes no tensor '%s'; the nearest is '%s'%s", name,
                           names.empty() ? "" : target::NearestName(name, names).name,
                           model->is_compiled ? ". A stream shows only the tensors that keep-tensors named" : "");
  }
  Entry longer = *this;
  longer.outputs.emplace_back(*found[0]).name = name;
  longer.inner_keys.push_back(model->KeyPrefix(subgraph) + found[0]->name);
  return longer;
}

}  // namespace markeb::model

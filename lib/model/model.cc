#include "model/model.h"

namespace markeb::model {

StatusOr<Entry> Entry::WithSignature(const std::string& key) const {
  std::string keys;
  for (const auto& [known, index] : model->signatures) {
    if (known == key) return Entry(model, index);
    keys += (keys.empty() ? "'" : ", '") + known + "'";
  }
  return InvalidArgument("the model has no signature '%s'; it has %s", key, keys.empty() ? "none" : keys);
}

}  // namespace markeb::model

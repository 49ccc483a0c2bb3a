#include "support/status.h"

namespace markeb {

std::string MessageOf(const Status& status) { return std::string(status.message()); }

Status Prefixed(const Status& status, const std::string& where) {
  return Status(status.code(), where + ": " + MessageOf(status));
}

}  // namespace markeb

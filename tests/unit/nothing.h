#pragma once

#include <string>

namespace markeb {

// Compare a message with this, rather than asking whether it is empty, and a failure prints the message.
inline const std::string kNothing;

}  // namespace markeb

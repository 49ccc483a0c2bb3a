// Tests that are text files. Each holds any number of cases, and whatever stands before the first is a comment:
//
//   === A sentence that says what the case shows
//   the input
//   ---
//   the expected result
#pragma once

#include <functional>
#include <string>

namespace markeb {

// Gives `run` the input of each case in the .txt files of `folder`, which is relative to tests/unit, and fails where
// it returns other than the expected result. `run` may make checks of its own. A folder or a file without cases fails.
// With MARKEB_UPDATE set in the environment, the results are written into the files instead of being compared.
void CheckTextCases(const std::string& folder, const std::function<std::string(const std::string& input)>& run);

}  // namespace markeb

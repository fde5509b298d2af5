#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "base/error.h"
#include "suite.h"

namespace braid::test {

/// A folder that goes away with the test.
class Scratch {
 public:
  Scratch() { ck_assert_ptr_nonnull(::mkdtemp(root_.data())); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }

  const std::string& root() const { return root_; }

  /// Its folders are made.
  std::string path(const std::string& name) const {
    const auto file = std::filesystem::path(root_) / name;
    std::filesystem::create_directories(file.parent_path());
    return file;
  }

  std::string write(const std::string& name, std::string_view text) const {
    std::ofstream(path(name), std::ios::binary) << text;
    return path(name);
  }

 private:
  std::string root_ = std::filesystem::canonical(std::filesystem::temp_directory_path()) / "braid-XXXXXX";
};

inline void expect_text(const std::string& text, const std::string& wanted) {
  ck_assert_msg(text == wanted, "got '%.300s', not '%.300s'", text.c_str(), wanted.c_str());
}

inline void expect_part(const std::string& text, const std::string& part) {
  ck_assert_msg(text.find(part) != std::string::npos, "'%.300s' lacks '%.300s'", text.c_str(), part.c_str());
}

/// The text of the usage error that `action` throws.
template <class Action>
std::string refusal_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    ck_assert(error.fault() == Fault::usage);
    return error.what();
  }
  return "no refusal";
}

}  // namespace braid::test

// Takes out of a report what a site would not want in a public bug.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/environment.h"
#include "cli/json_text.h"

namespace braid::cli::qualify {

class Redactor {
 public:
  /// The values of variables that look like credentials, the home folder and the user's name. Only the host that has
  /// them can do this.
  static Redactor of_secrets(const Environment& environment);
  /// Every IP address but loopback's, and these hosts' names. Each host has one or more, and becomes `host-a` or
  /// `host-b`.
  static Redactor of_names(const std::vector<std::vector<std::string>>& hosts);

  /// On all text in it but the keys.
  void apply(Json& json);

 private:
  /// What must be around a rule's text. A word may have underscores. A part of a path is between any signs.
  enum class Bounds { none, word, part_of_path };
  struct Rule {
    std::string text;
    std::string replacement;
    Bounds bounds = Bounds::none;
  };

  void add(Rule rule);
  void add_user(const std::string& name, const std::string& home);
  std::string redacted(std::string_view text);
  /// Empty if this is no address. IPv4 addresses keep their last byte, and those that share the others still do.
  std::string alias_of(const std::string& address);

  std::vector<Rule> rules_;  ///< The longest first.
  bool hides_addresses_ = false;
  std::map<std::string, size_t> networks_;
};

}  // namespace braid::cli::qualify

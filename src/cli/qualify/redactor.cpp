#include "cli/qualify/redactor.h"

#include <arpa/inet.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "base/format.h"
#include "base/text.h"

namespace braid::cli::qualify {
namespace {

/// A shorter value is a switch or a number, which would be found in innocent text.
constexpr size_t kShortestSecret = 6;
constexpr std::array kSecretWords{"token", "secret", "pass", "key", "credential", "auth", "cookie", "jwt", "proxy"};

bool is_alphanumeric(std::string_view text, size_t at) {
  return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
}

bool is_word_character(std::string_view text, size_t at) {
  return is_alphanumeric(text, at) || (at < text.size() && text[at] == '_');
}

bool parses_as(int family, const std::string& text) {
  in6_addr room{};
  return inet_pton(family, text.c_str(), &room) == 1;
}

}  // namespace

Redactor Redactor::of_secrets(const Environment& environment) {
  Redactor redactor;
  for (const auto& [name, given] : environment) {
    const std::string value(bare_value(environment, name));
    const auto is_in_name = [lower = lower_case(name)](const char* word) {
      return lower.find(word) != std::string::npos;
    };
    if (value.size() >= kShortestSecret && std::ranges::any_of(kSecretWords, is_in_name))
      redactor.add({value, "$" + name});
    // The doctor quotes these, which admit a process to its job's traffic.
    if (name == "SLINGSHOT_VNIS" || name == "SLINGSHOT_SVC_IDS")
      redactor.add({formatted("{}={:?}", name, given), name + "=..."});
    if (name == "HOME") redactor.add_user("", value);
    if (name == "USER" || name == "LOGNAME") redactor.add_user(value, "");
  }
  if (const passwd* user = getpwuid(getuid())) redactor.add_user(user->pw_name, user->pw_dir);
  return redactor;
}

void Redactor::add_user(const std::string& name, const std::string& home) {
  if (home.size() > 1) add({home, "~", Bounds::word});
  if (name != "root") add({name, "$USER", Bounds::part_of_path});
}

Redactor Redactor::of_names(const std::vector<std::vector<std::string>>& hosts) {
  Redactor redactor;
  redactor.hides_addresses_ = true;
  char letter = 'a';
  for (const std::vector<std::string>& names : hosts) {
    for (const std::string& name : names)
      if (!parses_as(AF_INET, name) && !parses_as(AF_INET6, name))
        redactor.add({name, formatted("host-{}", letter), Bounds::word});
    ++letter;
  }
  return redactor;
}

void Redactor::add(Rule rule) {
  if (rule.text.empty()) return;
  const auto place =
      std::ranges::find_if(rules_, [&](const Rule& other) { return other.text.size() < rule.text.size(); });
  rules_.insert(place, std::move(rule));
}

void Redactor::apply(Json& json) {
  for (std::vector<Json*> left{&json}; !left.empty();) {
    Json& next = *left.back();
    left.pop_back();
    if (next.is_string()) next = redacted(next.get_ref<const std::string&>());
    if (next.is_structured())
      for (auto part = next.rbegin(); part != next.rend(); ++part) left.push_back(&*part);
  }
}

std::string Redactor::alias_of(const std::string& address) {
  const auto number_of = [&](const std::string& network) {
    return networks_.emplace(network, networks_.size() + 1).first->second;
  };
  if (address.starts_with("127.") || address == "::1" || address == "::") return "";
  if (parses_as(AF_INET6, address)) return formatted("ipv6-{}", number_of(lower_case(address)));
  if (!parses_as(AF_INET, address)) return "";
  const size_t dot = address.rfind('.');
  return formatted("net{}{}", number_of(address.substr(0, dot)), address.substr(dot));
}

std::string Redactor::redacted(std::string_view text) {
  constexpr size_t kLongestAddress = INET6_ADDRSTRLEN;
  const bool has_path = text.find('/') != std::string_view::npos;
  std::string result;
  for (size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    const bool starts_word = at == 0 || !is_word_character(text, at - 1);
    const auto rule = std::ranges::find_if(rules_, [&](const Rule& one) {
      if (!rest.starts_with(one.text)) return false;
      if (one.bounds == Bounds::part_of_path)
        return has_path && (at == 0 || !is_alphanumeric(text, at - 1)) && !is_alphanumeric(rest, one.text.size());
      return one.bounds == Bounds::none || (starts_word && !is_word_character(rest, one.text.size()));
    });
    std::string replacement = rule != rules_.end() ? rule->replacement : "";
    size_t length = rule != rules_.end() ? rule->text.size() : 0;
    if (length == 0 && hides_addresses_ && starts_word) {
      // The longest that is an address: a port, a colon or a full stop may follow.
      length = std::min({rest.find_first_not_of("0123456789abcdefABCDEF:."), rest.size(), kLongestAddress});
      while (length > 0 &&
             (is_word_character(rest, length) || (replacement = alias_of(std::string(rest.substr(0, length)))).empty()))
        --length;
    }
    result += length > 0 ? replacement : std::string(1, text[at]);
    at += std::max<size_t>(length, 1);
  }
  return result;
}

}  // namespace braid::cli::qualify

#include "cli/doctor/exam.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "base/text.h"
#include "cli/doctor/sysfs.h"
#include "cli/driver/trail.h"

namespace braid::cli::doctor {
namespace {

/// The last `; ` that is not within brackets.
size_t start_of_fix(std::string_view message) {
  size_t found = std::string_view::npos;
  int depth = 0;
  for (size_t at = 0; at < message.size(); ++at) {
    depth += static_cast<int>(message[at] == '(') - static_cast<int>(message[at] == ')');
    if (depth == 0 && message.substr(at).starts_with("; ")) found = at;
  }
  return found;
}

}  // namespace

bool Exam::wants(Check check) const {
  const auto in = [&](const std::vector<std::string>& names) { return std::ranges::count(names, word_for(check)) > 0; };
  return (options.only.empty() || in(options.only)) && !in(options.excluded);
}

const std::string* Exam::value_of(std::string_view name) const {
  const auto found = conf.environment.find(name);
  return found == conf.environment.end() ? nullptr : &found->second;
}

std::string Exam::quote(std::string_view name) const {
  const auto origin = conf.origins.find(name);
  return formatted("{}={:?}{}", name, value_of(name)->substr(0, 255),
                   origin == conf.origins.end() ? "" : " (" + origin->second + ")");
}

// On the sheet a finding is two bytes, and then three texts that each end in a zero.
void Exam::add(const Finding& finding) {
  if (!wants(finding.check)) return;
  std::string record{static_cast<char>(finding.check), static_cast<char>(finding.verdict)};
  for (const std::string* text : {&finding.subject, &finding.text, &finding.fix}) record += printable(*text) + '\0';
  const auto room = sheet_.bytes().subspan(*written_);
  if (record.size() > room.size()) throw std::length_error("there are too many findings; run fewer checks with --only");
  std::memcpy(room.data(), record.data(), record.size());
  *written_ += record.size();
}

std::vector<Finding> Exam::findings() const {
  std::vector<Finding> all;
  const char* at = reinterpret_cast<const char*>(sheet_.bytes().data());
  for (const char* end = at + *written_; at < end;) {
    Finding& finding = all.emplace_back(Finding{static_cast<Check>(at[0]), static_cast<Verdict>(at[1])});
    at += 2;
    for (std::string* text : {&finding.subject, &finding.text, &finding.fix}) at += text->assign(at).size() + 1;
  }
  std::ranges::stable_sort(all, {}, &Finding::check);
  return all;
}

void Exam::relay(Check check, Verdict verdict, const std::string& message, const std::string& usual_fix) {
  const size_t cut = start_of_fix(message);
  add({check, verdict, "", message.substr(0, cut), cut == std::string::npos ? usual_fix : message.substr(cut + 2)});
}

Outcome Exam::attempt(const std::function<void()>& job) const {
  return run_child(options.timeout(), [&] {
    try {
      job();
    } catch (const Unreadable& error) {
      conclude({Status::skip, error.what()});
    }
    vanish();
  });
}

void Exam::isolate(std::initializer_list<Check> checks, const char* step, const std::function<void()>& job) {
  if (std::ranges::none_of(checks, [&](Check check) { return wants(check); })) return;
  const Outcome outcome = attempt([&] {
    note_step(step);
    job();
  });
  if (outcome.status == Status::pass) return;
  bool blamed = false;
  for (const Check check : checks) {
    if (outcome.status == Status::skip) {
      add({check, Verdict::unknown, "", outcome.detail, kHowToRead});
    } else if (wants(check)) {
      add({check, std::exchange(blamed, true) ? Verdict::unknown : Verdict::fault, "", "the check " + outcome.detail,
           "look for the driver's errors in `dmesg`; if the node is only slow, raise --timeout"});
    }
  }
}

}  // namespace braid::cli::doctor

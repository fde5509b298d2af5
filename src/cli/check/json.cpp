#include "cli/check/check.h"
#include "cli/json_text.h"

namespace braid::cli {
namespace {

const char* status_name(Status status) {
  if (status == Status::pass) return "pass";
  return status == Status::skip ? "skip" : "fail";
}

}  // namespace

std::string to_json(const CheckResults& results) {
  Json cases = Json::array();
  for (const CaseResult& one : results.cases) {
    cases.push_back({{"name", one.what->name},
                     {"abi", one.abi},
                     {"status", status_name(one.outcome.status)},
                     {"detail", one.outcome.detail},
                     {"seconds", one.took.count()}});
  }
  return dump({{"version", PACKAGE_VERSION},
               {"path", results.target.path},
               {"name", results.target.name},
               {"passed", results.count(Status::pass)},
               {"failed", results.count(Status::fail)},
               {"skipped", results.count(Status::skip)},
               {"cases", cases}});
}

std::string to_json(std::span<const Case> cases) {
  Json list = Json::array();
  for (const Case& one : cases) list.push_back({{"name", one.name}, {"rule", one.rule}, {"oldest_abi", one.since}});
  return dump({{"version", PACKAGE_VERSION}, {"cases", list}});
}

}  // namespace braid::cli

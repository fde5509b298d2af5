// The --json form of each report. Scripts depend on these keys.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace braid::cli {

struct BenchResults;
struct Case;
struct CheckResults;
struct ComparedRun;
struct Explanation;
struct Info;
struct LintReport;

std::string to_json(const BenchResults& results);
std::string to_json(const CheckResults& results);
std::string to_json(std::span<const Case> cases);
std::string to_json(const Info& info);
std::string to_json(const LintReport& report);
std::string to_json(const Explanation& explanation);
std::string to_json(const std::vector<ComparedRun>& runs);

}  // namespace braid::cli

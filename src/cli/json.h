// The --json form of each report. Scripts depend on these keys.
#pragma once

#include <span>
#include <string>

namespace braid::cli {

struct BenchResults;
struct Case;
struct CheckResults;
struct Info;

std::string to_json(const BenchResults& results);
std::string to_json(const CheckResults& results);
std::string to_json(std::span<const Case> cases);
std::string to_json(const Info& info);

}  // namespace braid::cli

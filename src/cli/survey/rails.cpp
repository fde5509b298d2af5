#include "cli/survey/rails.h"

#include <algorithm>
#include <map>

#include "base/format.h"

namespace braid::cli::survey {
namespace {

template <class Value>
Value commonest(const std::map<Value, size_t>& counts) {
  const auto rarer = [](const auto& a, const auto& b) { return a.second < b.second; };
  return counts.empty() ? Value() : std::max_element(counts.begin(), counts.end(), rarer)->first;
}

void exclude_other_backends(std::vector<Host>& hosts) {
  std::map<std::string, size_t> counts;
  for (const Host& host : hosts)
    if (host.live()) ++counts[host.backend];
  const std::string usual = commonest(counts);
  for (Host& host : hosts) {
    if (!host.live() || host.backend == usual) continue;
    host.error = formatted("its back end is {}, where others have {}", host.backend, usual);
    host.nics.clear();
  }
}

/// Whether the NIC is in the model's subnet, and is the only one of `among` that is.
bool alone_in_subnet(const Nic& nic, const Nic& model, const std::vector<Nic>& among) {
  const auto inside = [&](const Nic& other) {
    return other.prefix > 0 && other.prefix == model.prefix && same_subnet(other.ip, model.ip, model.prefix);
  };
  return inside(nic) && std::ranges::count_if(among, inside) == 1;
}

void join_rails(Survey& survey, uint32_t host, const std::vector<Nic>& models) {
  const std::vector<Nic>& nics = survey.hosts[host].nics;
  std::vector<bool> placed(nics.size());
  const auto place = [&](auto fits) {
    for (uint32_t nic = 0; nic < nics.size(); ++nic) {
      for (size_t rail = 0; rail < models.size() && !placed[nic]; ++rail) {
        if (survey.rails[rail].nics[host] || !fits(nics[nic], models[rail])) continue;
        survey.rails[rail].nics[host] = nic;
        placed[nic] = true;
      }
    }
  };
  place([&](const Nic& a, const Nic& b) { return alone_in_subnet(a, b, nics) && alone_in_subnet(b, a, models); });
  place([](const Nic& a, const Nic& b) { return a.name == b.name; });
  place([](const Nic&, const Nic&) { return true; });
}

/// Of a field of the rail's NICs.
template <class Value>
Value commonest(const Survey& survey, uint32_t rail, Value Nic::*field) {
  std::map<Value, size_t> counts;
  for (const uint32_t host : survey.members(rail))
    ++counts[survey.hosts[host].nics[*survey.rails[rail].nics[host]].*field];
  return commonest(counts);
}

/// Not the median: among three hosts, one slow NIC has a part in two thirds of the transfers.
double upper_quartile(std::vector<double>& rates) {
  std::sort(rates.begin(), rates.end());
  return rates.empty() ? 0 : rates[rates.size() * 3 / 4];
}

}  // namespace

void match_rails(Survey& survey) {
  exclude_other_backends(survey.hosts);
  const std::vector<Nic>& models =
      std::ranges::max_element(survey.hosts, {}, [](const Host& host) { return host.nics.size(); })->nics;
  survey.rails.assign(models.size(), {.nics = std::vector<std::optional<uint32_t>>(survey.hosts.size())});
  for (uint32_t host = 0; host < survey.hosts.size(); ++host) join_rails(survey, host, models);
  for (uint32_t rail = 0; rail < models.size(); ++rail) survey.rails[rail].name = commonest(survey, rail, &Nic::name);
}

// Rails of one nominal speed share the best reference, so that a rail cannot hide by being slow as a whole.
void set_references(Survey& survey) {
  std::vector<std::vector<double>> rates(survey.rails.size());
  for (const Transfer& transfer : survey.transfers)
    if (transfer.rate > 0) rates[transfer.link.rail].push_back(transfer.rate);
  std::vector<int> speeds;
  std::map<int, double> best;
  for (uint32_t rail = 0; rail < rates.size(); ++rail) {
    speeds.push_back(commonest(survey, rail, &Nic::megabits));
    best[speeds[rail]] = std::max(best[speeds[rail]], upper_quartile(rates[rail]));
  }
  for (size_t rail = 0; rail < rates.size(); ++rail)
    survey.rails[rail].reference = survey.plan.expected > 0 ? survey.plan.expected : best[speeds[rail]];
}

}  // namespace braid::cli::survey

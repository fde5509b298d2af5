#include "cli/survey/leader.h"

#include <optional>
#include <set>
#include <span>
#include <utility>

#include "base/error.h"
#include "cli/say.h"

namespace braid::cli::survey {
namespace {

constexpr const char* kGone = "its rank has ended, or has lost its connection to rank 0";

/// The plugin's own word on a failure is worth more than the other end's timeout.
Transfer outcome_of(const Link& link, const Reply& sender, const Reply& receiver) {
  if (receiver.rate > 0) return {.link = link, .rate = receiver.rate};
  const std::string error = receiver.error.text();
  const bool sender_knows = error.empty() || (receiver.timed_out && !sender.timed_out && !sender.error.text().empty());
  return {
      .link = link, .error = sender_knows ? sender.error.text() : error, .corrupt = error.starts_with("wrong byte")};
}

}  // namespace

void Leader::call_roll() {
  std::map<int, std::string> greetings{{0, greeting()}};
  const Time deadline = read_clock() + Order().limit();
  std::map<int, Absentee> absentees = team_.absentees();
  while (std::cmp_less(greetings.size() + absentees.size(), team_.place().ranks)) {
    std::optional<Envelope> letter = team_.receive(deadline);
    lost_any_ = !letter;
    if (lost_any_) {
      int silent = 0;
      while (greetings.contains(silent) || absentees.contains(silent)) ++silent;
      throw Error(Fault::remote, "nothing comes from rank {} to rank 0; give the launcher a network that works",
                  silent);
    }
    if (!letter->lost)
      greetings[letter->rank] = std::move(letter->bytes);
    else if (!greetings.contains(letter->rank))
      absentees[letter->rank] = {formatted("rank {}", letter->rank), kGone};
  }
  std::set<std::string> seen;
  for (const auto& [rank, text] : greetings) {
    const std::string version = text.substr(0, text.find(' '));
    const std::string name = text.substr(text.find(' ') + 1);
    if (version != PACKAGE_VERSION) {
      throw BadInput(formatted("{} runs braid {}, and {} runs {}; run the same on all hosts", name, version,
                               survey_.hosts[0].name, PACKAGE_VERSION));
    }
    if (!seen.insert(name).second) continue;
    survey_.hosts.push_back({name});
    ranks_.push_back(rank);
  }
  for (const auto& [rank, absentee] : absentees) {
    survey_.hosts.push_back({.name = absentee.name, .error = absentee.cause});
    ranks_.push_back(rank);
  }
}

void Leader::find_hosts() {
  call_roll();
  if (ranks_.size() < 2) {
    throw BadInput(formatted(
        "a survey needs two hosts, and has only {}; start a rank on each with srun, torchrun or the mpirun of "
        "braid's MPI, give --hosts, or test one host with `braid doctor`",
        survey_.hosts[0].name));
  }
  std::map<uint32_t, std::vector<Order>> orders;
  for (uint32_t host = 0; host < ranks_.size(); ++host)
    if (survey_.hosts[host].live()) orders[host] = {{Step::list, survey_.plan}};
  size_t bad_settings = 0;
  for (const auto& [number, answer] : ask(orders)) {
    const Inventory inventory = unpack<Inventory>(answer).at(0);
    Host& host = survey_.hosts[number];
    host.backend = inventory.backend.text();
    host.error = inventory.error.text();
    bad_settings += inventory.bad_setting;
    for (const auto& [name, ip, prefix, megabits] :
         std::span(inventory.nics).first(std::min(inventory.count, inventory.nics.size())))
      host.nics.push_back({name.text(), ip, prefix, megabits});
    if (const std::string warning = inventory.warning.text(); !warning.empty()) survey_.warnings.push_back(warning);
  }
  if (bad_settings == orders.size()) throw BadInput(survey_.hosts[0].error);
}

std::map<uint32_t, std::string> Leader::ask(const std::map<uint32_t, std::vector<Order>>& orders) {
  if (orders.empty()) return {};
  const Duration patience = orders.begin()->second[0].limit() + Order{Step::prepare, survey_.plan}.limit();
  std::map<int, uint32_t> awaited;
  for (const auto& [host, list] : orders) {
    if (host == 0) continue;
    team_.send({ranks_[host], pack(list)});
    awaited[ranks_[host]] = host;
  }
  const Time deadline = read_clock() + patience;
  std::map<uint32_t, std::string> answers;
  if (orders.contains(0)) answers[0] = agent_.obey(pack(orders.at(0)));
  while (!awaited.empty()) {
    std::optional<Envelope> letter = team_.receive(deadline);
    if (!letter) break;
    const auto sender = awaited.extract(letter->rank);
    if (sender && letter->lost) survey_.hosts[sender.mapped()].error = kGone;
    if (sender && !letter->lost) answers[sender.mapped()] = std::move(letter->bytes);
  }
  for (const auto& [rank, host] : awaited) {
    survey_.hosts[host].error =
        formatted("rank {} did not answer {} for {:g} s", rank, survey_.hosts[0].name, seconds(patience));
    lost_any_ = true;
  }
  return answers;
}

std::vector<Reply> Leader::ask_ends(const std::vector<Link>& links, const std::vector<Order>& common) {
  std::map<uint32_t, std::vector<Order>> orders;
  std::map<uint32_t, std::vector<size_t>> places;
  for (size_t place = 0; place < 2 * links.size(); ++place) {
    const Link& link = links[place / 2];
    const bool sends = place % 2 == 0;
    const uint32_t host = sends ? link.from : link.to;
    Order& order = orders[host].emplace_back(common[place / 2]);
    order.nic = *survey_.rails[link.rail].nics[host];
    order.sends = sends;
    places[host].push_back(place);
  }
  std::vector<Reply> replies(2 * links.size());
  for (const auto& [host, answer] : ask(orders)) {
    const std::vector<Reply> list = unpack<Reply>(answer);
    for (size_t i = 0; i < list.size(); ++i) replies[places[host].at(i)] = list[i];
  }
  return replies;
}

void Leader::note_memory(uint32_t rail, uint32_t host, const Reply& prepared) {
  Nic& nic = survey_.hosts[host].nics[*survey_.rails[rail].nics[host]];
  nic.gpu = prepared.gpu >= 0 ? std::optional(prepared.gpu) : std::nullopt;
  nic.why_host = prepared.why_host.text();
}

std::vector<Transfer> Leader::measure(const std::vector<Link>& links) {
  const auto live = [&](const Link& link) { return survey_.hosts[link.from].live() && survey_.hosts[link.to].live(); };
  std::vector<Transfer> transfers;
  std::vector<Link> ready;
  std::vector<Order> runs;
  const std::vector<Reply> prepared = ask_ends(links, std::vector(links.size(), Order{Step::prepare, survey_.plan}));
  for (size_t i = 0; i < links.size(); ++i) {
    if (!live(links[i])) continue;
    const Reply& sender = prepared[2 * i];
    const Reply& receiver = prepared[2 * i + 1];
    if (Transfer failed = outcome_of(links[i], sender, receiver); !failed.error.empty()) {
      transfers.push_back(std::move(failed));
    } else {
      ready.push_back(links[i]);
      runs.push_back({.step = Step::run,
                      .plan = survey_.plan,
                      .on_gpu = sender.gpu >= 0 && receiver.gpu >= 0,
                      .handle = receiver.handle});
      note_memory(links[i].rail, links[i].from, sender);
      note_memory(links[i].rail, links[i].to, receiver);
    }
  }
  const std::vector<Reply> ran = ask_ends(ready, runs);
  for (size_t i = 0; i < ready.size(); ++i)
    if (live(ready[i]))
      transfers.emplace_back(outcome_of(ready[i], ran[2 * i], ran[2 * i + 1])).on_gpu = runs[i].on_gpu;
  return transfers;
}

void Leader::dismiss(int status) {
  if (lost_any_) return team_.abort(status);
  for (int rank = 1; rank < team_.place().ranks; ++rank) team_.send({rank});
  team_.finish();
}

}  // namespace braid::cli::survey

#include "cli/tune/sweep_state.h"

#include <filesystem>

#include "base/digest.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/table_text.h"
#include "cli/output.h"

namespace braid::cli {
namespace {

constexpr std::string_view kHeading = "# Measurements of the sweep ";
constexpr std::string_view kLeftOut = "# Left out: ";

/// Stands for all that makes one sweep's times unlike another's, without revealing any of it.
std::string identity_of(const SweepOptions& options) {
  std::string all = formatted("{} {} {}\n", squeezed(options.collective), options.nodes, options.ranks);
  for (const std::string& word : options.command) all += word + '\n';
  for (const auto& [name, value] : read_environment())
    for (const char* prefix : {"NCCL_", "RCCL_", "BRAID_", "FI_", "OFI_", "SLURM_NNODES", "SLURM_NTASKS"})
      if (name.starts_with(prefix)) all += formatted("{}={}\n", name, value);
  return digest_of(all);
}

}  // namespace

SweepState::SweepState(const SweepOptions& options)
    : identity_(identity_of(options)),
      path_(options.state.empty() ? formatted("braid-sweep-{}.csv", identity_.substr(0, 8)) : options.state) {
  if (std::error_code ignored; std::filesystem::exists(path_, ignored)) {
    const std::string text = read_text(path_, kMaxLogBytes, Pipes::refused);
    if (!text.starts_with(formatted("{}{}", kHeading, identity_)) || !read_measurements(path_, text, measurements_))
      throw Error(Fault::usage, "{} is not from a sweep of this command with these settings; name another --state",
                  path_);
    Lines lines(text);
    for (std::string_view line; lines.next(line);)
      if (line.starts_with(kLeftOut)) left_out_.emplace(line.substr(kLeftOut.size()));
  }
  for (const Measurement& one : measurements_) done_.emplace(one.round, one.choice);
  save();
}

void SweepState::add(uint64_t round, const tuner::Choice& choice, std::span<const Measurement> some) {
  for (const Measurement& one : some) measurements_.emplace_back(one).round = round;
  done_.emplace(round, choice);
  save();
}

void SweepState::leave_out(const tuner::Choice& choice) {
  left_out_.insert(label_of(choice));
  std::erase_if(measurements_, [&](const Measurement& one) { return one.choice == choice; });
  save();
}

void SweepState::save() const {
  std::string notes;
  for (const std::string& label : left_out_) notes += formatted("{}{}\n", kLeftOut, label);
  write_output(path_, formatted("{}{}\n{}{}", kHeading, identity_, table_of(measurements_), notes));
}

}  // namespace braid::cli

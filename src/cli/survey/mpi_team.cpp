#include "cli/survey/mpi_team.h"

#include <dlfcn.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <optional>
#include <string_view>
#include <thread>

#include "base/format.h"
#include "cli/survey/mpi_module.h"
#include "cli/target.h"

namespace braid::cli::survey {
namespace {

/// MPI's own waits spin, which would take a CPU from the measurement.
constexpr std::chrono::milliseconds kNap{2};
constexpr std::chrono::seconds kTimeToFinish{30};
constexpr int kNobody = -1;
constexpr const char* kStarting = "starting MPI";

enum class Exchange { send, receive, finish, abort };

struct Request {
  Exchange exchange;
  Time deadline;
  int status = 0;
};

using Block = std::array<char, 1024>;

void write_letter(const Channel& channel, const Envelope& letter) {
  channel.send(letter.rank);
  channel.send(letter.bytes.size());
  Block block{};
  for (size_t done = 0; done < letter.bytes.size(); done += block.size()) {
    letter.bytes.copy(block.data(), block.size(), done);
    channel.send(block);
  }
}

Envelope read_letter(const Channel& channel) {
  Envelope letter{channel.receive<int>()};
  const auto size = channel.receive<size_t>();
  while (letter.bytes.size() < size) letter.bytes.append(channel.receive<Block>().data(), sizeof(Block));
  letter.bytes.resize(size);
  return letter;
}

std::string module_file() { return std::filesystem::path(own_libraries()) / "libbraid-mpi.so"; }

const MpiModule& load_module() {
  const std::string file = module_file();
  // Global, as the components that an MPI library loads may expect its symbols there.
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_GLOBAL);
  const auto* module = library ? static_cast<const MpiModule*>(dlsym(library, "braid_mpi")) : nullptr;
  if (!module) {
    throw BadInput(formatted(
        "cannot load MPI: {}; start the survey with srun or torchrun, or give it --hosts; for mpirun, install "
        "the package braid-mpi or build braid --with-mpi, and put that MPI on LD_LIBRARY_PATH",
        dlerror()));
  }
  if (std::string_view(module->version) != PACKAGE_VERSION)
    throw BadInput(formatted("{} is from braid {}; install braid again", file, module->version));
  return *module;
}

Envelope await_letter(const MpiModule& mpi, Time deadline) {
  for (;; std::this_thread::sleep_for(kNap)) {
    if (std::optional<Envelope> letter = mpi.receive()) return *letter;
    if (read_clock() > deadline) return {kNobody};
  }
}

void serve(const Channel& parent) {
  const MpiModule& mpi = load_module();
  note_step(kStarting);
  parent.send(mpi.start());
  for (;;) {
    pollfd watched{.fd = parent.socket(), .events = POLLIN};
    for (int wait = 0; poll(&watched, 1, wait) == 0 && mpi.sending();) wait = kNap.count();
    const auto [exchange, deadline, status] = parent.receive<Request>();
    if (exchange == Exchange::send) mpi.send(read_letter(parent));
    if (exchange == Exchange::receive) write_letter(parent, await_letter(mpi, deadline));
    if (exchange == Exchange::abort) mpi.abort(status);
    if (exchange != Exchange::finish) continue;
    while (mpi.sending()) std::this_thread::sleep_for(kNap);
    mpi.finish();
    vanish();
  }
}

}  // namespace

bool MpiTeam::is_installed() { return access(module_file().c_str(), F_OK) == 0; }

MpiTeam::MpiTeam() : mpi_(serve) {
  if (recv(mpi_.channel().socket(), &place_, sizeof place_, MSG_WAITALL) == sizeof place_) return;
  const std::string cause = mpi_.stop();
  throw BadInput(cause.ends_with(kStarting)
                     ? cause +
                           "; use the launcher of braid's MPI, or do without MPI: give srun --mpi=none, or give --hosts"
                     : cause);
}

void MpiTeam::send(const Envelope& letter) {
  mpi_.channel().send(Request{Exchange::send});
  write_letter(mpi_.channel(), letter);
}

std::optional<Envelope> MpiTeam::receive(Time deadline) {
  mpi_.channel().send(Request{Exchange::receive, deadline});
  const Envelope letter = read_letter(mpi_.channel());
  return letter.rank == kNobody ? std::nullopt : std::optional(letter);
}

void MpiTeam::finish() {
  mpi_.channel().send(Request{Exchange::finish});
  mpi_.stirs_by(read_clock() + kTimeToFinish);
}

void MpiTeam::abort(int status) {
  mpi_.channel().send(Request{.exchange = Exchange::abort, .status = status});
  mpi_.stirs_by(read_clock() + kTimeToFinish);
}

}  // namespace braid::cli::survey

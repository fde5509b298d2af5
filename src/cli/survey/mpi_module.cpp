#include "cli/survey/mpi_module.h"

#define OMPI_SKIP_MPICXX 1
#define MPICH_SKIP_MPICXX 1
#include <mpi.h>

#include <list>
#include <utility>

namespace braid::cli::survey {
namespace {

constexpr int kTag = 0;

struct Parcel {
  Envelope letter;
  MPI_Request request = MPI_REQUEST_NULL;
};

std::list<Parcel> outgoing;
std::list<Parcel> incoming;

bool done(Parcel& parcel) {
  int flag = 0;
  return MPI_Test(&parcel.request, &flag, MPI_STATUS_IGNORE) != MPI_SUCCESS || flag != 0;
}

Place start() {
  Place place;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &place.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &place.ranks);
  // A letter that cannot be delivered shows as the silence of its rank.
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  return place;
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know that MPI_Test ends a request.
void send(Envelope letter) {
  auto& [kept, request] = outgoing.emplace_back(Parcel{std::move(letter)});
  MPI_Isend(kept.bytes.data(), static_cast<int>(kept.bytes.size()), MPI_BYTE, kept.rank, kTag, MPI_COMM_WORLD,
            &request);
}

bool sending() {
  outgoing.remove_if(done);
  return !outgoing.empty();
}

std::optional<Envelope> receive() {
  int found = 0;
  MPI_Status status;
  if (MPI_Iprobe(MPI_ANY_SOURCE, kTag, MPI_COMM_WORLD, &found, &status) == MPI_SUCCESS && found != 0) {
    int size = 0;
    MPI_Get_count(&status, MPI_BYTE, &size);
    auto& [letter, request] = incoming.emplace_front(Parcel{{status.MPI_SOURCE, std::string(size, '\0')}});
    MPI_Irecv(letter.bytes.data(), size, MPI_BYTE, letter.rank, kTag, MPI_COMM_WORLD, &request);
  }
  for (auto parcel = incoming.begin(); parcel != incoming.end(); ++parcel) {
    if (!done(*parcel)) continue;
    Envelope letter = std::move(parcel->letter);
    incoming.erase(parcel);
    return letter;
  }
  return std::nullopt;
}

// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

void finish() { MPI_Finalize(); }

void abort_all(int status) { MPI_Abort(MPI_COMM_WORLD, status); }

}  // namespace

extern "C" [[gnu::visibility("default")]] const MpiModule braid_mpi{PACKAGE_VERSION, start,  send,     sending,
                                                                    receive,         finish, abort_all};

}  // namespace braid::cli::survey

#include "standin/efa/model.h"

#include <array>
#include <charconv>
#include <cstdio>
#include <cstdlib>

namespace braid::efa_device {
namespace {

constexpr uint32_t kWithRead = kRnrRetry | kSourceGid | kRdmaRead;
constexpr uint32_t kWithWrite = kWithRead | kRdmaWrite;
constexpr Generation kGenerations[] = {
    {"none", 0xefa0, kRnrRetry},
    {"read", 0xefa0, kWithRead},
    {"write", 0xefa1, kWithWrite},
    {"unsolicited", 0xefa2, kWithWrite | kUnsolicitedWrites},
    {"in-order", 0xefa2, kWithWrite | kUnsolicitedWrites, true},
};

std::string text_from(const char* variable, const char* otherwise) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != 0 ? value : otherwise;
}

Generation read_generation() {
  const std::string name = text_from("EFA_DEVICE_GENERATION", "unsolicited");
  for (const Generation& generation : kGenerations)
    if (generation.name == name) return generation;
  fatal("EFA_DEVICE_GENERATION must be none, read, write, unsolicited or in-order");
}

std::optional<Model::Fault> read_fault(uint32_t nics) {
  const std::string text = text_from("EFA_DEVICE_FAULT", "");
  if (text.empty()) return {};
  Model::Fault fault{};
  std::array<char, 8> verb{};
  const bool whole = std::sscanf(text.c_str(), "efa_%u %7s after %u", &fault.nic, verb.data(), &fault.after) == 3;
  const bool dies = std::string_view(verb.data()) == "dies";
  if (!whole || fault.nic >= nics || (!dies && std::string_view(verb.data()) != "hangs"))
    fatal("EFA_DEVICE_FAULT must read like 'efa_0 dies after 200' or 'efa_1 hangs after 0'");
  fault.health = dies ? Health::dead : Health::hung;
  return fault;
}

Model read_model() {
  const std::string folder = text_from("EFA_DEVICE_FOLDER", "");
  if (folder.empty()) fatal("start the program through tests/standin/efa/with-device");
  const uint32_t nics = number_from("EFA_DEVICE_NICS", 2);
  if (nics > kMostNics) fatal("EFA_DEVICE_NICS must be at most " + std::to_string(kMostNics));
  return {.folder = folder,
          .generation = read_generation(),
          .nics = nics,
          .reorder_percent = number_from("EFA_DEVICE_REORDER", 5),
          .patience = std::chrono::milliseconds(number_from("EFA_DEVICE_PATIENCE", 4000)),
          .fault = read_fault(nics)};
}

}  // namespace

// It is never destroyed, as libfabric closes its devices after the destructors of statics have run.
const Model& model() {
  static const Model* const read = new Model(read_model());
  return *read;
}

uint32_t number_from(const char* variable, uint32_t otherwise) {
  const std::string text = text_from(variable, "");
  uint32_t number = otherwise;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr != end) fatal(std::string(variable) + " must be a number");
  return number;
}

void fatal(const std::string& what) {
  std::fprintf(stderr, "emulated EFA device: %s\n", what.c_str());
  std::abort();
}

}  // namespace braid::efa_device

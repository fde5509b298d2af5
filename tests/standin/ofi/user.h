// A plain user of libfabric, for the tests of the stand-ins' rules.
#pragma once

#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <functional>
#include <utility>

#include "base/clock.h"
#include "standin/ofi/standin.h"
#include "suite.h"

namespace braid::standin::ofi {

using namespace std::chrono_literals;

constexpr int kEveryMode =
    FI_MR_LOCAL | FI_MR_HMEM | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
constexpr uint64_t kEveryRight = FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
constexpr size_t kBytes = 1 << 18;
/// For something not to happen.
constexpr Duration kLongEnough = 50ms;

/// Sets up two NICs, a and b, of the provider that has this fabric.
inline void use_nics(const std::string& fabric, const char* words = "") {
  setenv("FI_PROVIDER_PATH", (std::getenv("TEST_BUILDDIR") + std::string("/tests/standin/ofi/.libs")).c_str(), 1);
  setenv(fabric == "cxi" ? "STANDIN_CXI" : "STANDIN_EFA", fabric == "cxi" ? "a;b" : "a direct=1;b direct=1", 1);
  setenv("STANDIN_OFI", (std::string("late=100 ") + words).c_str(), 1);
  tolerate_breaches();
}

inline void expect_breach(const char* words) {
  const std::vector<std::string> breaches = take_breaches();
  ck_assert_msg(!breaches.empty() && breaches.front().find(words) != std::string::npos, "no breach with \"%s\"", words);
}

inline void expect_refusal(ssize_t result, int error, const char* words) {
  ck_assert_int_eq(result, -error);
  expect_breach(words);
}

using Adjust = std::function<void(fi_info& hints)>;

/// Null if nothing fits.
inline fi_info* find_info(const std::string& fabric, const char* nic, const Adjust& adjust = {}) {
  fi_info* hints = fi_allocinfo();
  hints->caps = FI_MSG | FI_RMA | FI_HMEM | (fabric == "efa-direct" ? 0 : FI_TAGGED);
  hints->mode = FI_CONTEXT2;
  hints->domain_attr->mr_mode = kEveryMode;
  hints->domain_attr->name = strdup((nic + std::string(fabric == "cxi" ? "" : "-rdm")).c_str());
  hints->fabric_attr->name = strdup(fabric.c_str());
  hints->fabric_attr->prov_name = strdup(fabric.substr(0, 3).c_str());
  if (adjust) adjust(*hints);
  fi_info* info = nullptr;
  fi_getinfo(FI_VERSION(1, 17), nullptr, nullptr, 0, hints, &info);
  fi_freeinfo(hints);
  return info;
}

struct Result : fi_cq_data_entry {
  int error;
};

/// An endpoint with a registered buffer. It is never closed: each test has a process of its own.
struct User {
  User(const std::string& name, const char* nic, const Adjust& adjust = {}, size_t completions = 4096)
      : info(find_info(name, nic, adjust)) {
    ck_assert_ptr_nonnull(info);
    fi_av_attr table_attributes{};
    fi_cq_attr queue_attributes{.size = completions, .format = FI_CQ_FORMAT_DATA};
    ck_assert(fi_fabric(info->fabric_attr, &fabric, nullptr) == 0 && fi_domain(fabric, info, &domain, nullptr) == 0 &&
              fi_av_open(domain, &table_attributes, &table, nullptr) == 0 &&
              fi_cq_open(domain, &queue_attributes, &queue, nullptr) == 0);
    ep = new_endpoint();
  }

  fid_ep* new_endpoint() const {
    fid_ep* made = nullptr;
    if (fi_endpoint(domain, info, &made, nullptr) != 0) return nullptr;
    ck_assert(fi_ep_bind(made, &table->fid, 0) == 0 && fi_ep_bind(made, &queue->fid, FI_SEND | FI_RECV) == 0);
    return made;
  }
  bool has_mode(int mode) const { return (info->domain_attr->mr_mode & mode) != 0; }
  int set(int option, bool value) const { return fi_setopt(&ep->fid, FI_OPT_ENDPOINT, option, &value, sizeof value); }

  fid_mr* offer(std::span<std::byte> memory, fi_hmem_iface kind = FI_HMEM_SYSTEM) const {
    const iovec range{memory.data(), memory.size()};
    const fi_mr_attr attributes{.mr_iov = &range, .iov_count = 1, .access = kEveryRight, .iface = kind};
    fid_mr* made = nullptr;
    ck_assert_int_eq(fi_mr_regattr(domain, &attributes, 0, &made), 0);
    if (has_mode(FI_MR_ENDPOINT)) ck_assert(fi_mr_bind(made, &ep->fid, 0) == 0 && fi_mr_enable(made) == 0);
    return made;
  }
  void enable() {
    ck_assert_int_eq(fi_enable(ep), 0);
    region = offer(bytes);
  }
  fi_addr_t insert(const User& other) const {
    std::array<char, 64> name{};
    size_t length = name.size();
    fi_addr_t address = 0;
    ck_assert(fi_getname(&other.ep->fid, name.data(), &length) == 0 &&
              fi_av_insert(table, name.data(), 1, &address, 0, nullptr) == 1);
    return address;
  }

  void* context() { return &contexts.emplace_back(); }
  void* descriptor() const { return fi_mr_desc(region); }
  uint64_t address() const { return has_mode(FI_MR_VIRT_ADDR) ? reinterpret_cast<uintptr_t>(bytes.data()) : 0; }
  // These go to the first entry of the address vector.
  ssize_t send(size_t size) { return fi_send(ep, bytes.data(), size, descriptor(), 0, context()); }
  ssize_t receive() { return fi_recv(ep, bytes.data(), kBytes, descriptor(), FI_ADDR_UNSPEC, context()); }
  ssize_t send_tagged(size_t size, uint64_t tag) {
    return fi_tsend(ep, bytes.data(), size, descriptor(), 0, tag, context());
  }
  ssize_t write(const User& to, size_t size) {
    return fi_write(ep, bytes.data(), size, descriptor(), 0, to.address(), to.key(), context());
  }
  ssize_t write_data(const User& to, size_t size, uint64_t data) {
    return fi_writedata(ep, bytes.data(), size, descriptor(), data, 0, to.address(), to.key(), context());
  }
  ssize_t write_message(const User& to, uint64_t flags, size_t ranges = 1, size_t targets = 1) {
    const std::array<iovec, 2> sources{{{bytes.data(), 8}, {bytes.data(), 8}}};
    std::array descriptors{descriptor(), descriptor()};
    const std::array<fi_rma_iov, 2> sinks{{{to.address(), 8, to.key()}}};
    const fi_msg_rma message{sources.data(), descriptors.data(), ranges, 0, sinks.data(), targets, context()};
    return fi_writemsg(ep, &message, flags);
  }
  uint64_t key() const { return closed_key != 0 ? closed_key : fi_mr_key(region); }

  void poll() {
    fi_cq_data_entry entry{};
    fi_cq_err_entry failure{};
    const ssize_t count = fi_cq_read(queue, &entry, 1);
    if (count == 1) results.push_back({entry, 0});
    if (count == -FI_EAVAIL && fi_cq_readerr(queue, &failure, 0) == 1) results.push_back({{}, failure.err});
  }

  fi_info* info;
  fid_fabric* fabric = nullptr;
  fid_domain* domain = nullptr;
  fid_av* table = nullptr;
  fid_cq* queue = nullptr;
  fid_ep* ep = nullptr;
  fid_mr* region = nullptr;
  uint64_t closed_key = 0;
  std::vector<std::byte> bytes{kBytes};
  std::deque<fi_context2> contexts;
  std::vector<Result> results;
};

/// Time in which a busy machine holds this thread up counts for little.
inline void poll_for(Duration time, std::initializer_list<User*> users, const std::function<bool()>& enough = {}) {
  for (Time last = read_clock(); time > Duration() && !(enough && enough());) {
    for (User* user : users) user->poll();
    const Time before = std::exchange(last, read_clock());
    time -= std::min<Duration>(last - before, 10ms);
  }
}

/// Users on a and b that know each other.
struct Pair {
  /// It is never freed, as the NICs' threads outlive the test.
  static Pair& make(const std::string& fabric, const Adjust& adjust = {}, size_t completions = 4096,
                    const std::function<void(User&)>& before_enabling = {}) {
    static auto* const pairs = new std::deque<Pair>;
    Pair& pair = pairs->emplace_back(Pair{{fabric, "a", adjust, completions}, {fabric, "b", adjust, completions}});
    for (User* user : {&pair.a, &pair.b}) {
      if (before_enabling) before_enabling(*user);
      user->enable();
    }
    pair.a.insert(pair.b);
    pair.b.insert(pair.a);
    std::ranges::fill(pair.a.bytes, std::byte{1});
    return pair;
  }

  /// Polls both until `user` has this many results, and returns the last.
  Result await(User& user, size_t count = 1) {
    poll_for(60s, {&a, &b}, [&] { return user.results.size() >= count; });
    ck_assert_uint_ge(user.results.size(), count);
    return user.results[count - 1];
  }
  void expect_quiet(const User& user) {
    const size_t before = user.results.size();
    poll_for(kLongEnough, {&a, &b});
    ck_assert_uint_eq(user.results.size(), before);
  }

  User a;
  User b;
};

}  // namespace braid::standin::ofi

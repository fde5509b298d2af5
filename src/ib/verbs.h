// The verbs library. It is loaded by name, because a site may put another in its place.
#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <string>

#include "base/error.h"
#include "base/settings.h"

namespace braid::ib {

/// A library that stays loaded for good.
class Library {
 public:
  /// With no name, whatever the process has loaded. If `setting` is given, it is blamed for any failure.
  explicit Library(const std::string& name, std::string_view setting = {});

  const std::string& name() const { return name_; }
  /// Whether the function is defined in the same file as `member`.
  static bool same_file(const void* function, const void* member);

  template <class Function>
  void find(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(address_of(symbol));
  }
  template <class Function>
  void need(Function*& function, const char* symbol) const {
    find(function, symbol);
    if (function == nullptr) refuse(formatted("{} lacks {}", name_, symbol));
  }
  [[noreturn]] void refuse(const std::string& problem) const;

 private:
  void* address_of(const char* symbol) const;

  std::string name_;
  std::string_view setting_;
  void* handle_;
};

struct Verbs {
  explicit Verbs(const Settings& settings);
  /// Takes the calls for contexts, completion queues and queue pairs from this library.
  void take_queues_from(const Library& library);

  std::string name;
  std::vector<std::string> warnings;
  decltype(&ibv_get_device_list) get_device_list;
  decltype(&ibv_free_device_list) free_device_list;
  decltype(&ibv_query_device) query_device;
  int (*query_port)(ibv_context*, uint8_t, ibv_port_attr*);
  decltype(&ibv_query_gid) query_gid;
  decltype(&ibv_get_async_event) get_async_event;
  decltype(&ibv_ack_async_event) ack_async_event;
  decltype(&ibv_alloc_pd) alloc_pd;
  decltype(&ibv_dealloc_pd) dealloc_pd;
  decltype(&ibv_reg_mr_iova2) reg_mr;
  decltype(&ibv_dereg_mr) dereg_mr;

  decltype(&ibv_open_device) open_device;
  decltype(&ibv_close_device) close_device;
  decltype(&ibv_create_cq) create_cq;
  decltype(&ibv_destroy_cq) destroy_cq;
  decltype(&ibv_create_qp) create_qp;
  decltype(&ibv_modify_qp) modify_qp;
  decltype(&ibv_destroy_qp) destroy_qp;

  // Null in an old library.
  decltype(&ibv_reg_dmabuf_mr) reg_dmabuf_mr;
  int (*query_port_speed)(ibv_context*, uint32_t, uint64_t*);
  decltype(&ibv_query_ece) query_ece;
  decltype(&ibv_set_ece) set_ece;
};

template <class T>
using Owned = std::unique_ptr<T, int (*)(T*)>;

/// A function of mlx5's own library. Null if that lacks it, or the device is another vendor's.
void* find_in_mlx5(ibv_device& device, const char* symbol);
template <class Function>
bool find_in_mlx5(ibv_device& device, Function*& function, const char* symbol) {
  return (function = reinterpret_cast<Function*>(find_in_mlx5(device, symbol))) != nullptr;
}

/// Throws what errno says, with the locked-memory limit where that may be the cause.
[[noreturn]] void throw_errno(std::string_view doing, std::string_view where);

/// Takes over what a call has made, or throws why it made nothing.
template <class T>
Owned<T> own(T* made, int (*destroy)(T*), std::string_view doing, std::string_view where) {
  if (made == nullptr) throw_errno(doing, where);
  return {made, destroy};
}

}  // namespace braid::ib

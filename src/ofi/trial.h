#pragma once

#include "ofi/endpoint.h"

namespace braid::ofi {

/// An endpoint on an offer's first NIC, which is taken to be like the rest.
class Trial {
 public:
  explicit Trial(Offer& offer);

  /// If the option is accepted, every endpoint gets it.
  bool set(int option, bool value);
  /// `option` asks whether an operation is emulated. Nothing if the provider is too old to tell.
  std::optional<bool> leaves_to_nic(int option) const;
  /// A provider offers FI_HMEM whatever GPUs libfabric was built for, or is allowed by its FI_HMEM variable.
  bool registers_rocr() const;
  /// A provider may claim room for an immediate even where it cannot send one.
  bool writes_with_data();

 private:
  Offer& offer_;
  Domain domain_;
  Endpoint endpoint_{domain_, 1};
};

}  // namespace braid::ofi

// What libfabric loads. It is built once for each provider.
#include "standin/ofi/provider.h"

extern "C" [[gnu::visibility("default")]] fi_provider* fi_prov_ini() {
#ifdef STANDIN_IS_CXI
  return braid::standin::ofi::provider(true);
#else
  return braid::standin::ofi::provider(false);
#endif
}

// With this preloaded after the null verbs library, the null NICs can move a flow to another UDP port.
#include <infiniband/verbs.h>

#include "standin/null_verbs/counts.h"

#pragma GCC visibility push(default)
extern "C" bool mlx5dv_is_supported(ibv_device* /*device*/) { return true; }

extern "C" int mlx5dv_modify_qp_udp_sport(ibv_qp* qp, uint16_t udp_sport) {
  null_verbs_set_udp_port(qp->qp_num, udp_sport);
  return 0;
}
#pragma GCC visibility pop

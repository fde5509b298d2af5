// The calls of libcxi that the provider links, and that braid gives it no reason to need. They take no parameters here,
// as those differ between releases.
#include <cerrno>

#define UNMODELLED(name) \
  extern "C" [[gnu::visibility("default")]] int name() { return -ENOSYS; }

UNMODELLED(cxil_alloc_ct)
UNMODELLED(cxil_alloc_wait_obj)
UNMODELLED(cxil_clear_wait_obj)
UNMODELLED(cxil_cmdq_ack_counter)
UNMODELLED(cxil_ct_wb_update)
UNMODELLED(cxil_destroy_ct)
UNMODELLED(cxil_destroy_wait_obj)
UNMODELLED(cxil_get_svc_rsrc_use)
UNMODELLED(cxil_get_wait_obj_fd)
UNMODELLED(cxil_modify_cp)
UNMODELLED(cxil_read_cntr)
UNMODELLED(cxil_svc_get_netns)
UNMODELLED(cxil_svc_get_vni_range)

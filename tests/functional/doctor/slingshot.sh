#!/usr/bin/env bash
# Runs on a Slingshot node, which the stand-in provider poses under the real libfabric.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$TEST_SRCDIR/tests/functional/doctor/common.bash"
for n in 0 1; do
  put "class/cxi/cxi$n"
  pci "pci0000:00/0000:00:0$n.0" vendor=0x17db device=0x0501 class=0x020000
  ln -s "../../../devices/pci0000:00/0000:00:0$n.0" "$sys/class/cxi/cxi$n/device"
  put "class/cxi/cxi$n/device/net/hsn$n" operstate=up speed=200000 mtu=9000
  put "class/cxi/cxi$n/device/properties" rdzv_get_en=$n
done
export FI_PROVIDER_PATH=$TEST_BUILDDIR/tests/standin/ofi/.libs STANDIN_CXI='cxi0; cxi1'

checks=backend,slingshot,port,speed,mtu,loopback
quiet 'cxi1 opens, with SLINGSHOT_VNIS="7"' STANDIN_OFI=vni=0 SLINGSHOT_VNIS=7
checks=backend,slingshot
finds 'fault backend; fault slingshot' 'has no VNI.*SLINGSHOT_VNIS.* FIX .*--network=single_node_vni' STANDIN_OFI=vni=0
finds 'fault backend; unknown slingshot' 'offers no cxi NIC' STANDIN_CXI=
finds 'warning slingshot cxi0; fault slingshot cxi1' 'on cxi1 it is 1 FIX .*disable_rdzv_get' \
  'STANDIN_CXI=cxi0 vni=0; cxi1' FI_CXI_RDZV_PROTO=alt_read
flags='--library rccl' finds 'warning slingshot HSA_FORCE_FINE_GRAIN_PCIE' 'export HSA_FORCE_FINE_GRAIN_PCIE=1'
put class/cxi/cxi1/device/net/hsn1 operstate=down
checks=port finds 'warning port cxi1' 'state is down'

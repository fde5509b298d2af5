<!--
  The PCI tree of AWS's p4d.24xlarge and p4de.24xlarge, for NCCL_TOPO_FILE. The hypervisor hides the switches and puts
  the devices of each on a bus of their own: a NIC in slot 1b, and GPUs in 1c and 1d. Without the switches NCCL takes
  the NICs to be too far away for GPUDirect. Their ids are made up, and NCCL finds out all that is left out here.
-->
<system version="1">
  <cpu numaid="0">
    <pci busid="fffe:10:00.0" class="0x060400" vendor="0x0000" device="0x0000" subsystem_vendor="0x0000" subsystem_device="0x0000" link_speed="8 GT/s" link_width="16">
      <pci busid="0000:10:1b.0" link_speed="8 GT/s" link_width="16"/>
      <pci busid="0000:10:1c.0" link_speed="8 GT/s" link_width="16"/>
      <pci busid="0000:10:1d.0" link_speed="8 GT/s" link_width="16"/>
    </pci>
    <pci busid="fffe:20:00.0" class="0x060400" vendor="0x0000" device="0x0000" subsystem_vendor="0x0000" subsystem_device="0x0000" link_speed="8 GT/s" link_width="16">
      <pci busid="0000:20:1b.0" link_speed="8 GT/s" link_width="16"/>
      <pci busid="0000:20:1c.0" link_speed="8 GT/s" link_width="16"/>
      <pci busid="0000:20:1d.0" link_speed="8 GT/s" link_width="16"/>
    </pci>
  </cpu>
  <cpu numaid="1">
    <pci busid="fffe:90:00.0" class="0x060400" vendor="0x0000" device="0x0000" subsystem_vendor="0x0000" subsystem_device="0x0000" link_speed="8 GT/s" link_width="16">
      <pci busid="0000:90:1b.0" link_speed="8 GT/s" link_width="16"/>
      <pci busid="0000:90:1c.0" link_speed="8 GT/s" link_width="16"/>
      <pci busid="0000:90:1d.0" link_speed="8 GT/s" link_width="16"/>
    </pci>
    <pci busid="fffe:a0:00.0" class="0x060400" vendor="0x0000" device="0x0000" subsystem_vendor="0x0000" subsystem_device="0x0000" link_speed="8 GT/s" link_width="16">
      <pci busid="0000:a0:1b.0" link_speed="8 GT/s" link_width="16"/>
      <pci busid="0000:a0:1c.0" link_speed="8 GT/s" link_width="16"/>
      <pci busid="0000:a0:1d.0" link_speed="8 GT/s" link_width="16"/>
    </pci>
  </cpu>
</system>

<!--
  The PCI tree of AWS's g5.48xlarge, for NCCL_TOPO_FILE. The hypervisor puts all devices on one bus, and hides which
  socket each is on. Slot 15 holds the NIC, and the others the GPUs. NCCL finds out all that is left out here.
-->
<system version="1">
  <cpu numaid="0">
    <pci busid="0000:00:16.0"/>
    <pci busid="0000:00:17.0"/>
    <pci busid="0000:00:18.0"/>
    <pci busid="0000:00:19.0"/>
  </cpu>
  <cpu numaid="1">
    <pci busid="0000:00:15.0"/>
    <pci busid="0000:00:1a.0"/>
    <pci busid="0000:00:1b.0"/>
    <pci busid="0000:00:1c.0"/>
    <pci busid="0000:00:1d.0"/>
  </cpu>
</system>

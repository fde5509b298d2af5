<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x1" complete_cpuset="0x1" allowed_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" allowed_nodeset="0x1">
    <object type="NUMANode" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
    <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
    <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[e0-ff]">
      <object type="PCIDev" pci_busid="0000:e0:00.0" pci_type="0302 [10de:2330] [10de:0000] a1"/>
      <object type="PCIDev" pci_busid="0000:f0:00.0" pci_type="0200 [1d0f:efa2] [1d0f:efa2] 00"/>
      <object type="PCIDev" pci_busid="0000:f1:00.0" pci_type="0200 [1d0f:efa2] [1d0f:efa2] 00"/>
      <object type="PCIDev" pci_busid="0000:f2:00.0" pci_type="0200 [1d0f:efa2] [1d0f:efa2] 00"/>
      <object type="PCIDev" pci_busid="0000:f3:00.0" pci_type="0200 [1d0f:efa2] [1d0f:efa2] 00"/>
    </object>
  </object>
</topology>

<?xml version="1.0" encoding="UTF-8"?>
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x1" complete_nodeset="0x1">
    <object type="Package" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x1" complete_nodeset="0x1">
      <object type="NUMANode" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="Bridge" bridge_type="0-1" bridge_pci="0000:[00-00]">
        <object type="PCIDev" pci_busid="0000:00:01.0" pci_type="0302 [10de:20b0] [0000:0000] 00"/>
      </object>
      <object type="Bridge" bridge_type="0-1" bridge_pci="0000:[10-10]">
        <object type="PCIDev" pci_busid="0000:10:01.0" pci_type="0302 [10de:20b0] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0000:10:02.0" pci_type="0207 [15b3:101b] [0000:0000] 00">
          <object type="OSDev" name="mlx5_0" osdev_type="3"/>
        </object>
      </object>
      <object type="Bridge" bridge_type="0-1" bridge_pci="0000:[20-20]">
        <object type="PCIDev" pci_busid="0000:20:02.0" pci_type="0207 [15b3:101b] [0000:0000] 00">
          <object type="OSDev" name="mlx5_1" osdev_type="3"/>
        </object>
      </object>
    </object>
  </object>
</topology>

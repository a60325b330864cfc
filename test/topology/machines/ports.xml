<?xml version="1.0" encoding="UTF-8"?>
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x1" complete_nodeset="0x1">
    <object type="Package" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x1" complete_nodeset="0x1">
      <object type="NUMANode" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="Bridge" bridge_type="0-1" bridge_pci="0000:[00-01]">
        <object type="Bridge" bridge_type="1-1" pci_busid="0000:00:00.0" bridge_pci="0000:[01-01]">
          <object type="PCIDev" pci_busid="0000:01:00.0" pci_type="0302 [10de:20b0] [0000:0000] 00"/>
          <object type="PCIDev" pci_busid="0000:01:01.0" pci_type="0207 [15b3:101b] [0000:0000] 00">
            <object type="OSDev" name="mlx4_0" osdev_type="3">
              <info name="Port1State" value="1"/>
              <info name="Port2State" value="1"/>
            </object>
          </object>
          <object type="PCIDev" pci_busid="0000:01:02.0" pci_type="0280 [119f:1101] [0000:0000] 00">
            <object type="OSDev" name="bxi0" subtype="BXI" osdev_type="3">
              <info name="BXIUUID" value="0x720109782dfd"/>
            </object>
          </object>
        </object>
        <object type="PCIDev" pci_busid="0000:00:01.0" pci_type="0207 [15b3:101b] [0000:0000] 00">
          <object type="OSDev" name="mlx4_1" osdev_type="3">
            <info name="Port1State" value="1"/>
            <info name="Port2State" value="4"/>
          </object>
        </object>
      </object>
    </object>
  </object>
</topology>

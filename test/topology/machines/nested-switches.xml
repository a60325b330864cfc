<?xml version="1.0" encoding="UTF-8"?>
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x1" complete_nodeset="0x1">
    <object type="Package" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x1" complete_nodeset="0x1">
      <object type="NUMANode" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="Bridge" bridge_type="0-1" bridge_pci="0000:[00-1f]">
        <object type="Bridge" bridge_type="1-1" pci_busid="0000:00:01.0" bridge_pci="0000:[01-0f]">
          <object type="Bridge" bridge_type="1-1" pci_busid="0000:01:00.0" bridge_pci="0000:[02-0f]">
            <object type="Bridge" bridge_type="1-1" pci_busid="0000:02:00.0" bridge_pci="0000:[03-07]">
              <object type="Bridge" bridge_type="1-1" pci_busid="0000:03:00.0" bridge_pci="0000:[04-07]">
                <object type="Bridge" bridge_type="1-1" pci_busid="0000:04:00.0" bridge_pci="0000:[05-05]">
                  <object type="PCIDev" pci_busid="0000:05:00.0" pci_type="0302 [10de:20b0] [0000:0000] 00"/>
                </object>
                <object type="Bridge" bridge_type="1-1" pci_busid="0000:04:01.0" bridge_pci="0000:[06-06]">
                  <object type="PCIDev" pci_busid="0000:06:00.0" pci_type="0207 [15b3:101b] [0000:0000] 00">
                    <object type="OSDev" name="mlx5_2" osdev_type="3"/>
                  </object>
                </object>
              </object>
            </object>
            <object type="Bridge" bridge_type="1-1" pci_busid="0000:02:01.0" bridge_pci="0000:[08-08]">
              <object type="PCIDev" pci_busid="0000:08:00.0" pci_type="0207 [15b3:101b] [0000:0000] 00">
                <object type="OSDev" name="mlx5_1" osdev_type="3"/>
              </object>
            </object>
            <object type="Bridge" bridge_type="1-1" pci_busid="0000:02:02.0" bridge_pci="0000:[09-09]">
              <object type="PCIDev" pci_busid="0000:09:00.0" pci_type="0302 [10de:20b0] [0000:0000] 00"/>
            </object>
          </object>
        </object>
        <object type="Bridge" bridge_type="1-1" pci_busid="0000:00:02.0" bridge_pci="0000:[10-10]">
          <object type="PCIDev" pci_busid="0000:10:00.0" pci_type="0207 [15b3:101b] [0000:0000] 00">
            <object type="OSDev" name="mlx5_0" osdev_type="3"/>
          </object>
        </object>
      </object>
      <object type="Bridge" bridge_type="0-1" bridge_pci="0000:[20-2f]">
        <object type="PCIDev" pci_busid="0000:20:00.0" pci_type="0200 [8086:1521] [0000:0000] 00">
          <object type="OSDev" name="eth0" osdev_type="2"/>
        </object>
      </object>
    </object>
  </object>
</topology>

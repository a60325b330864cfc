<?xml version="1.0" encoding="UTF-8"?>
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x3f" complete_cpuset="0x3f" nodeset="0xb" complete_nodeset="0xb">
    <object type="Package" os_index="0" cpuset="0x9" complete_cpuset="0x9" nodeset="0x1" complete_nodeset="0x1">
      <object type="NUMANode" os_index="0" cpuset="0x9" complete_cpuset="0x9" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="3" cpuset="0x8" complete_cpuset="0x8" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="Bridge" bridge_type="0-1" bridge_pci="0000:[00-0f]">
        <object type="PCIDev" pci_busid="0000:00:01.0" pci_type="0302 [10de:20b0] [0000:0000] 00">
          <object type="OSDev" name="nvml0" osdev_type="1">
            <info name="GPUModel" value="Model &amp; &quot;Make&quot;"/>
            <info name="NVIDIAUUID" value="GPU-aaaa1111-0000-0000-0000-000000000000"/>
          </object>
        </object>
        <object type="PCIDev" pci_busid="0000:00:02.0" pci_type="0207 [15b3:101b] [0000:0000] 00">
          <object type="OSDev" name="mlx5_1" osdev_type="3"/>
        </object>
        <object type="PCIDev" pci_busid="0000:00:03.0" pci_type="0200 [8086:1521] [0000:0000] 00">
          <object type="OSDev" name="eth0" osdev_type="2"/>
        </object>
      </object>
    </object>
    <object type="Package" os_index="1" cpuset="0x36" complete_cpuset="0x36" nodeset="0xa" complete_nodeset="0xa">
      <object type="Group" cpuset="0x12" complete_cpuset="0x12" nodeset="0x2" complete_nodeset="0x2">
        <object type="NUMANode" os_index="1" cpuset="0x12" complete_cpuset="0x12" nodeset="0x2" complete_nodeset="0x2"/>
        <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2"/>
        <object type="PU" os_index="4" cpuset="0x10" complete_cpuset="0x10" nodeset="0x2" complete_nodeset="0x2"/>
        <object type="Bridge" bridge_type="0-1" bridge_pci="0000:[80-8f]">
          <object type="PCIDev" pci_busid="0000:80:01.0" pci_type="0302 [10de:20b0] [0000:0000] 00">
            <object type="OSDev" name="nvml1" osdev_type="1">
              <info name="GPUModel" value="Model &amp; &quot;Make&quot;"/>
              <info name="NVIDIAUUID" value="GPU-aaaa2222-0000-0000-0000-000000000000"/>
            </object>
          </object>
        </object>
        <object type="Bridge" bridge_type="0-1" bridge_pci="0000:[90-9f]">
          <object type="PCIDev" pci_busid="0000:90:00.0" pci_type="0207 [15b3:101b] [0000:0000] 00">
            <object type="OSDev" name="mlx5_0" osdev_type="3"/>
          </object>
        </object>
      </object>
      <object type="Group" cpuset="0x24" complete_cpuset="0x24" nodeset="0x8" complete_nodeset="0x8">
        <object type="NUMANode" os_index="3" cpuset="0x24" complete_cpuset="0x24" nodeset="0x8" complete_nodeset="0x8"/>
        <object type="PU" os_index="2" cpuset="0x4" complete_cpuset="0x4" nodeset="0x8" complete_nodeset="0x8"/>
        <object type="PU" os_index="5" cpuset="0x20" complete_cpuset="0x20" nodeset="0x8" complete_nodeset="0x8"/>
        <object type="Bridge" bridge_type="0-1" bridge_pci="0000:[c0-cf]">
          <object type="PCIDev" pci_busid="0000:c0:01.0" pci_type="0302 [10de:20b0] [0000:0000] 00">
            <object type="OSDev" name="nvml2" osdev_type="1">
              <info name="GPUModel" value="Model &amp; &quot;Make&quot;"/>
              <info name="NVIDIAUUID" value="GPU-bbbb3333-0000-0000-0000-000000000000"/>
            </object>
          </object>
          <object type="PCIDev" pci_busid="0000:c0:02.0" pci_type="0200 [8086:1521] [0000:0000] 00">
            <object type="OSDev" name="eth1" osdev_type="2"/>
          </object>
        </object>
      </object>
    </object>
  </object>
</topology>

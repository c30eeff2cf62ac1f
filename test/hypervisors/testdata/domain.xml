<domain type='qemu'>
  <name>${name}</name>
  <memory unit='MiB'>256</memory>
  <!-- Under TCG, QEMU aborts once more vCPUs than the maximum have ever been plugged. -->
  <vcpu current='${vcpus}'>32</vcpu>
  <vcpus>
    <vcpu id='0' enabled='yes' hotpluggable='no'/>
    ${hotpluggable}
  </vcpus>
  <os>
    <type arch='x86_64' machine='pc'>hvm</type>
    <kernel>${kernel}</kernel>
    <initrd>${initrd}</initrd>
    <cmdline>console=ttyS0 ${options}</cmdline>
  </os>
  <features><acpi/></features>
  <on_reboot>destroy</on_reboot>
  <devices>
    <emulator>${dir}/qemu</emulator>
    <channel type='unix'>
      <source mode='bind' path='${dir}/${name}.agent'/>
      <target type='virtio' name='org.qemu.guest_agent.0'/>
    </channel>
    <serial type='unix'><source mode='bind' path='${dir}/${name}.console'/></serial>
    <controller type='usb' model='none'/>
    <memballoon model='none'/>
  </devices>
</domain>

---
- name: Work out each machine's part
  ansible.builtin.set_fact:
    members_cluster: >-
      {{ 'storage' if 'swift_nodes' in group_names else '' if 'hypervisors' in group_names and 'hadoop_masters' not in group_names
      else cluster | default('a') }}
    members_vcpus: "{{ vcpus | default(2 if vm_host is defined else ansible_facts.processor_vcpus) }}"
    members_memory_mb: "{{ yarn_memory_mb | default(ansible_facts.memtotal_mb * 3 // 4 // 256 * 256) }}"

- name: Check the inventory
  vars:
    members_of_masters: "{{ groups['hadoop_masters'] | map('extract', hostvars, 'members_cluster') | list }}"
  ansible.builtin.assert:
    that: item.holds
    fail_msg: "{{ inventory_hostname }}: {{ item.otherwise }}"
    quiet: true
  loop:
    - holds: "{{ inventory_hostname is match('[a-z][a-z0-9.-]*$') and inventory_hostname != 'localhost' }}"
      otherwise: Hadoop needs a name of lower-case letters, digits, dots and dashes that is not localhost. Put its address in ansible_host.
    - holds: "{{ ansible_play_hosts | length == ansible_play_hosts_all | length and ansible_limit is not defined }}"
      otherwise: every machine's files name all the others, so run this without --limit
    - holds: "{{ 'swift_nodes' not in group_names or not group_names | intersect(['hadoop_masters', 'hadoop_workers', 'hypervisors']) }}"
      otherwise: a Swift node runs the storage cluster, so it can be in no other group
    - holds: "{{ 'hypervisors' not in group_names or 'hadoop_workers' not in group_names }}"
      otherwise: a hypervisor's cores are for its VMs, so it cannot be a worker too
    - holds: "{{ 'swift_nodes' in group_names or members_cluster == '' or members_of_masters | select('eq', members_cluster) | list | length == 1 }}"
      otherwise: its cluster needs exactly one machine in hadoop_masters
  loop_control: {label: inventory}

# They come first, since Debian gives a machine's own name a loopback address.
- name: Name every member
  ansible.builtin.blockinfile:
    path: /etc/hosts
    marker: "# {mark} Heddle's cluster"
    insertbefore: BOF
    block: |
      {% for name in ansible_play_hosts_all %}
      {{ hostvars[name].site_address }} {{ name }} {{ ansible_facts.nodename if name == inventory_hostname else '' }}
      {% endfor %}

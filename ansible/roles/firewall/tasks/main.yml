---
- name: Install nftables
  ansible.builtin.apt: {name: nftables, install_recommends: false, cache_valid_time: 86400}

- name: Write the rules and their service
  ansible.builtin.template: {src: "{{ item.from }}", dest: "{{ item.to }}", mode: "0644"}
  loop:
    - {from: rules.nft.j2, to: "/etc/heddle-firewall-{{ firewall_name }}.nft"}
    - {from: firewall.service.j2, to: "/etc/systemd/system/{{ firewall_unit }}"}
  register: firewall_files

- name: Close the ports to all but the members
  ansible.builtin.systemd:
    name: "{{ firewall_unit }}"
    state: "{{ 'reloaded' if firewall_files is changed else 'started' }}"
    enabled: true
    daemon_reload: "{{ firewall_files is changed }}"

- name: Look for the machine's own firewall
  ansible.builtin.shell: systemctl is-active --quiet firewalld && echo firewalld; ufw status 2>/dev/null; true # noqa: command-instead-of-module
  environment: {LC_ALL: C}
  register: firewall_own
  changed_when: false
  check_mode: false

# Hadoop's tasks listen on ports of any number.
- name: Let the members through firewalld
  ansible.builtin.shell: firewall-cmd --zone=trusted --add-source={{ item | quote }} && firewall-cmd --permanent --zone=trusted --add-source={{ item | quote }}
  loop: "{{ firewall_members if 'firewalld' in firewall_own.stdout_lines and firewall_name == 'cluster' else [] }}"
  register: firewall_added
  changed_when: "'ALREADY' not in firewall_added.stderr"

- name: Let the members through ufw
  ansible.builtin.command: ufw allow from {{ item | quote }} comment heddle
  loop: "{{ firewall_members if 'Status: active' in firewall_own.stdout_lines and firewall_name == 'cluster' else [] }}"
  register: firewall_added
  changed_when: "'Skipping' not in firewall_added.stdout"

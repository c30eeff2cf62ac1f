---
# Each returns its VMs and NodeManagers to their base size as it stops.
- name: Stop the coordinator, then the agents, and open their ports
  ansible.builtin.include_tasks: stop.yml
  loop: [heddle-coordinator, heddle-agent, heddle-firewall-heddle]

- name: Remove the files
  ansible.builtin.file: {path: "{{ item }}", state: absent}
  loop:
    - /etc/systemd/system/heddle-coordinator.service
    - /etc/systemd/system/heddle-agent.service
    - /etc/systemd/system/heddle-agent.service.d
    - /etc/systemd/system/heddle-firewall-heddle.service
    - /etc/heddle-firewall-heddle.nft
    - /etc/heddle
    - /etc/default/heddle
    - /etc/profile.d/heddle.sh
    - /usr/local/bin/heddle
    - /usr/local/bin/heddle-bench

- name: Have systemd forget them
  ansible.builtin.systemd: {daemon_reload: true}

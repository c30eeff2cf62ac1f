---
- name: Look for {{ item }}
  ansible.builtin.stat: {path: "/etc/systemd/system/{{ item }}.service"}
  register: heddle_unit

- name: Stop {{ item }}
  ansible.builtin.systemd: {name: "{{ item }}", state: stopped, enabled: false}
  when: heddle_unit.stat.exists

---
- name: Install what it needs
  ansible.builtin.apt:
    name: "{{ ['python3-venv', 'python3-packaging', 'python3-setuptools'] + (['memcached'] if swift_first else []) }}"
    install_recommends: false

- name: Install Swift
  ansible.builtin.pip: {name: "{{ swift_packages }}", virtualenv: /opt/swift, virtualenv_command: python3 -m venv, extra_args: --prefer-binary, umask: "0022"}

- name: Add the user
  ansible.builtin.user: {name: swift, system: true, home: /var/cache/swift, shell: /usr/sbin/nologin}

- name: Make its directories
  ansible.builtin.file: {path: "{{ item.path }}", state: directory, owner: "{{ item.owner }}", mode: "0755"}
  loop: [{path: /etc/swift, owner: root}, {path: "{{ swift_devices }}/disk", owner: swift}]

- name: Have Swift take the directory for a disk
  ansible.builtin.copy: {content: "", dest: "{{ swift_devices }}/disk/.ismount", mode: "0644"}

# With another suffix, no object would be found again.
- name: Write the hash settings once
  ansible.builtin.copy:
    content: "[swift-hash]\nswift_hash_path_suffix = {{ swift_hash }}\n"
    dest: /etc/swift/swift.conf
    force: false
    group: swift
    mode: "0640"

- name: Build the rings once, the same on every node
  ansible.builtin.script:
    cmd: rings.py {{ swift_rings | to_json | quote }} {{ members_swift | map('extract', hostvars, 'site_address') | join(' ') }}
    executable: /opt/swift/bin/python
  register: swift_built
  changed_when: "'built' in swift_built.stdout"

- name: Write the servers' settings
  ansible.builtin.template: {src: server.conf.j2, dest: "/etc/swift/{{ item }}.conf", group: swift, mode: "0640"}
  loop: "{{ swift_servers | list }}"
  register: swift_settings

- name: Write their services
  ansible.builtin.template: {src: server.service.j2, dest: "/etc/systemd/system/swift-{{ item }}-server.service", mode: "0644"}
  loop: "{{ swift_servers | list }}"
  register: swift_units

- name: Run them
  ansible.builtin.systemd:
    name: swift-{{ item }}-server
    state: "{{ 'restarted' if swift_settings is changed or swift_units is changed else 'started' }}"
    enabled: true
    daemon_reload: "{{ swift_units is changed }}"
  loop: "{{ swift_servers | list }}"

- name: Wait for them
  ansible.builtin.wait_for: {host: "{{ site_address }}", port: "{{ item }}"}
  loop: "{{ swift_servers.values() | list }}"

---
- name: Install
  ansible.builtin.import_tasks: install.yml

- name: Make the configuration directories
  ansible.builtin.file: {path: "/etc/hadoop/{{ item.0 }}/webapps/{{ item.1 }}", state: directory, mode: "0755"}
  loop: "{{ hadoop_clusters | product(['hdfs', 'datanode']) | list }}" # The HDFS daemons insist on these.

- name: Write the site files
  ansible.builtin.template:
    src: "{{ 'site.xml' if item.1 is search('xml$') else item.1 }}.j2"
    dest: /etc/hadoop/{{ item.0 }}/{{ item.1 }}
    group: hadoop
    mode: "{{ '0640' if item == ['storage', 'core-site.xml'] else '0644' }}" # That one holds Swift's key.
  loop: >-
    {{ hadoop_clusters | product(['core-site.xml', 'hdfs-site.xml', 'yarn-site.xml', 'mapred-site.xml', 'capacity-scheduler.xml',
    'log4j.properties', 'client.options']) | map('list') | list }}
  register: hadoop_sites

- name: Write the services
  ansible.builtin.template: {src: daemon.service.j2, dest: "/etc/systemd/system/hadoop-{{ item }}.service", mode: "0644"}
  loop: "{{ hadoop_daemons }}"
  register: hadoop_units

- name: Write their slice
  ansible.builtin.copy: {src: hadoop.slice, dest: /etc/systemd/system/, mode: "0644"}

- name: Format
  ansible.builtin.import_tasks: format.yml

- name: Run the daemons
  ansible.builtin.systemd:
    name: hadoop-{{ item }}
    state: "{{ 'restarted' if hadoop_sites is changed or hadoop_units is changed else 'started' }}"
    enabled: true
    daemon_reload: "{{ hadoop_units is changed }}"
  loop: "{{ hadoop_daemons }}"

- name: Wait for the JobHistory server, which starts once HDFS takes writes
  ansible.builtin.wait_for: {host: "{{ inventory_hostname }}", port: 19888}
  when: "'historyserver' in hadoop_daemons"

- name: Wait for every NodeManager
  ansible.builtin.uri: {url: "http://{{ inventory_hostname }}:8088/ws/v1/cluster/metrics", use_proxy: false}
  register: hadoop_metrics
  until: hadoop_metrics.json.clusterMetrics.activeNodes | default(0) >= (members_swift if members_cluster == 'storage' else hadoop_workers) | length
  retries: 100
  delay: 3
  when: "'resourcemanager' in hadoop_daemons"

---
- name: Look for a Hadoop that is already there
  ansible.builtin.stat: {path: "/opt/hadoop/{{ item }}"}
  loop: [bin, lib-s3a]
  register: hadoop_found

- name: Leave another's Hadoop alone
  ansible.builtin.assert:
    that: hadoop_found.results[1].stat.exists or not hadoop_found.results[0].stat.exists
    fail_msg: /opt/hadoop was not installed by this playbook. To add Heddle to it, use add-heddle.yml.
    quiet: true

- name: Install Java
  ansible.builtin.apt: {name: "{{ hadoop_java }}", install_recommends: false}

- name: Add the user
  ansible.builtin.user: {name: hadoop, system: true, home: "{{ hadoop_data }}", create_home: false, shell: /usr/sbin/nologin}

- name: Make its directories
  ansible.builtin.file: {path: "{{ item.path }}", state: directory, owner: "{{ item.owner }}", mode: "0755"}
  loop: [{path: /opt/hadoop, owner: root}, {path: "{{ hadoop_data }}", owner: hadoop}]

- name: Pack Hadoop on the control machine
  ansible.builtin.shell:
    cmd: >-
      rm -rf hadoop && {{ site_heddle | quote }} testbed export hadoop &&
      tar --owner 0 --group 0 --mode u=rwX,go=rX -C hadoop -cf hadoop.part . && rm -r hadoop && mv hadoop.part hadoop.tar
    chdir: "{{ site_state }}"
    creates: hadoop.tar
  delegate_to: localhost
  become: false
  throttle: 1

- name: Unpack it
  ansible.builtin.unarchive: {src: "{{ site_state }}/hadoop.tar", dest: /opt/hadoop, creates: /opt/hadoop/etc/hadoop}

- name: Give its commands this machine's cluster
  ansible.builtin.file: {path: /opt/hadoop/etc, state: directory, mode: "0755"}

- name: Link them
  ansible.builtin.file: {src: "{{ item.value }}", dest: "{{ item.key }}", state: link, force: true, follow: false}
  loop:
    - {key: /opt/hadoop/etc/hadoop, value: "/etc/hadoop/{{ members_cluster }}"}
    - {key: /usr/local/bin/hadoop, value: /opt/hadoop/bin/hadoop}
    - {key: /usr/local/bin/hdfs, value: /opt/hadoop/bin/hdfs}
    - {key: /usr/local/bin/yarn, value: /opt/hadoop/bin/yarn}

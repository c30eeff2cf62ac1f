---
- name: Look for HDFS's data
  ansible.builtin.find: {paths: "{{ hadoop_data }}/dfs", recurse: true, depth: 2, file_type: any, hidden: true}
  register: hadoop_stored

- name: Format a NameNode that has nothing, if no DataNode has anything either
  when:
    - "'namenode' in hadoop_daemons"
    - not hadoop_stored.files | selectattr('path', 'search', '/dfs/name/[^/]+$') | list
  block:
    - name: Refuse to orphan blocks
      ansible.builtin.assert:
        that: not hostvars[item].hadoop_stored.files | selectattr('path', 'search', '/dfs/data/current$') | list
        fail_msg: >-
          {{ item }} holds HDFS data, and the NameNode has nothing in {{ hadoop_data }}/dfs/name.
          Mount or restore that directory. To start afresh, remove {{ hadoop_data }}/dfs on every worker.
        quiet: true
      loop: "{{ hadoop_workers }}"

    - name: Format it
      ansible.builtin.command: runuser -u hadoop -- /opt/hadoop/bin/hdfs namenode -format -nonInteractive
      changed_when: true

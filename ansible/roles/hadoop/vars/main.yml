---
hadoop_masters: >-
  {{ dict(groups['hadoop_masters'] | map('extract', hostvars, 'members_cluster') | zip(groups['hadoop_masters']))
  | combine({'storage': members_swift[0]} if members_swift else {}) }}
hadoop_clusters: "{{ hadoop_masters | list if inventory_hostname == members_coordinator else [members_cluster] }}"
hadoop_workers: >-
  {{ groups['hadoop_workers'] | map('extract', hostvars) | selectattr('members_cluster', 'eq', members_cluster)
  | map(attribute='inventory_hostname') | list }}
hadoop_commands: {namenode: hdfs, datanode: hdfs, resourcemanager: yarn, nodemanager: yarn, historyserver: mapred}
hadoop_daemons: >-
  {{ (['namenode'] if 'hadoop_masters' in group_names else []) + (['datanode'] if 'hadoop_workers' in group_names else [])
  + (['resourcemanager', 'historyserver'] if hadoop_masters[members_cluster] == inventory_hostname else [])
  + (['nodemanager'] if group_names | intersect(['hadoop_workers', 'swift_nodes']) else []) }}

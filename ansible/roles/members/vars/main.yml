---
members_coordinator: "{{ groups['hadoop_masters'][0] }}"
members_swift: "{{ groups['swift_nodes'] | default([]) }}"
members_swift_key: "{{ lookup('password', site_state ~ '/swift-key', chars=['ascii_letters', 'digits'], length=32) }}"
# The last range is that of MapReduce's masters.
members_ports: [6200-6202, 8020, 8030-8033, 8040-8042, 8080-8081, 8088, 9864-9867, 9870, 10020, 10033, 13562, 19888, 31000-31999]
members_environment: >-
  {{ ({'HADOOP_CLASSPATH': '/opt/hadoop/lib-s3a/*', 'ST_AUTH': 'http://' ~ members_swift[0] ~ ':8080/auth/v1.0',
  'ST_USER': 'heddle:heddle', 'ST_KEY': members_swift_key} if members_swift else {}) | combine({'HADOOP_USER_NAME': 'hadoop'}) }}

---
hadoop_java: "{{ 'openjdk-17-jre-headless' if ansible_facts.distribution_release == 'jammy' else 'default-jre-headless' }}"
# HDFS and YARN keep their files here. Mount a disk on it first if the root file system is small.
hadoop_data: /var/lib/hadoop
hadoop_container_mb: 1024
# Added to each site file.
hadoop_properties: {}
